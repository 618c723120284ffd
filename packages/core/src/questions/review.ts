// What LangChain's `humanInTheLoopMiddleware` passes to `interrupt()`, and the decisions that it takes back.
import { z } from "zod";
import { isJsonObject } from "../json.js";

const fields = z.custom<Record<string, unknown>>(isJsonObject);
const action = z.object({ name: z.string(), args: fields });
const described = action.extend({ description: z.string().optional() });
const rules = z.object({ allowedDecisions: z.array(z.string()), argsSchema: fields.optional() });
const batch = z.object({ actionRequests: z.array(described), reviewConfigs: z.array(rules) });
const single = described.extend({ type: z.literal("tool_approval"), tool_call_id: z.string(), ...rules.shape });

/** A tool call that waits for a decision. */
export type ReviewedCall = z.output<typeof described> & z.output<typeof rules> & { id?: string };

/** The calls that one `interrupt()` asks about. With `isSingle` it takes one decision, and not a list. */
export interface Review {
  calls: ReviewedCall[];
  isSingle: boolean;
}

/** The review that a question's value holds, if it holds one. */
export function reviewIn(value: unknown): Review | undefined {
  if (!isJsonObject(value)) return undefined;
  const one = single.safeParse(value).data;
  if (one) return { calls: [{ ...one, id: one.tool_call_id }], isSingle: true };
  const { actionRequests = [], reviewConfigs = [] } = batch.safeParse(value).data ?? {};
  const calls = actionRequests.flatMap((call, at) => (reviewConfigs[at] ? { ...call, ...reviewConfigs[at] } : []));
  return calls.length > 0 && calls.length === actionRequests.length ? { calls, isSingle: false } : undefined;
}

const option = z.object({ properties: z.object({ type: z.object({ const: z.string() }) }) });

/** A request about a single call says only in its answer's schema what it allows. This adds that to its value. */
export function withAllowedDecisions(value: unknown, schema: Record<string, unknown> | undefined): unknown {
  if (!isJsonObject(value) || value.type !== "tool_approval" || !schema) return value;
  const options = z.array(option).safeParse(schema.oneOf ?? schema.anyOf ?? [schema]).data;
  return options ? { ...value, allowedDecisions: options.map(({ properties }) => properties.type.const) } : value;
}

/** The value of a review's question once its first `count` calls are decided. */
export function withoutFirst(value: unknown, count: number): unknown {
  if (!isJsonObject(value) || count === 0) return value;
  const rest = (list: unknown) => (Array.isArray(list) ? list.slice(count) : list);
  return { ...value, actionRequests: rest(value.actionRequests), reviewConfigs: rest(value.reviewConfigs) };
}

const decision = z.union([
  z.strictObject({ type: z.literal("approve") }),
  z.object({ type: z.literal("reject"), message: z.string().optional() }),
  z.object({ type: z.literal("respond"), message: z.string() }),
  z.object({ type: z.literal("edit"), editedAction: action }),
  z
    .object({ type: z.literal("edit"), edited_action: action })
    .transform(({ type, edited_action }) => ({ type, editedAction: edited_action })),
]);
const response = z.union([
  z.object({ decisions: z.array(decision) }).transform(({ decisions }) => decisions),
  decision.transform((one) => [one]),
]);

/** One of LangChain's decisions on a call. */
export type Decision = z.output<typeof decision>;

/** The decisions in an answer that has LangChain's own form. */
export function decisionsIn(answer: unknown): Decision[] | undefined {
  return response.safeParse(answer).data;
}

/** What `interrupt()` has to return for these decisions. */
export function responseTo({ isSingle }: Review, decisions: Decision[]): unknown {
  const [first] = decisions;
  if (!isSingle) return { decisions };
  return first?.type === "edit" ? { type: "edit", edited_action: first.editedAction } : first;
}

/** Why these decisions cannot be taken for these calls. */
export function decisionProblem(calls: ReviewedCall[], decisions: Decision[]): string | undefined {
  if (decisions.length !== calls.length)
    return `Give one decision for each call: ${calls.map(({ name }) => name).join(", ")}.`;
  for (const [at, { name, allowedDecisions: allowed }] of calls.entries()) {
    const given = decisions[at];
    if (!given || !allowed.includes(given.type))
      return `The decision on ${name} must be one of: ${allowed.join(", ")}. Give one, or cancel the task.`;
    if (given.type === "edit" && given.editedAction.name !== name)
      return `An edit cannot replace ${name} with another tool.`;
  }
  return undefined;
}
