// The JSON that bradk agents put in A2A and MCP metadata. docs/teams.md specifies it.
import { z } from "zod";
import { lenient } from "../json.js";
import { plainName } from "../settings/auth-settings.js";
import type { Bill, ModelUsage, Usage } from "../usage/bill.js";
import type { Allowance, Resource } from "../usage/budget.js";
import type { RemoteMessage, RemoteUpdate } from "./messages.js";
import { wireApproval, wireQuestion, wireWaiting } from "./question-wire.js";

/** The URI of the A2A extension, and the key of its fields in a message's metadata. */
export const TEAM_EXTENSION = "urn:bradk:team:v1";

/** The extension's JSON-RPC method, which tops up a task's share. Its params are `{ id, share }`. */
export const GRANT_METHOD = "bradk/grant";

/** The method, over A2A and MCP, that gives the `task_id` which the caller's `message_id` started, if it has. */
export const FIND_METHOD = "bradk/find";

/** The params of `FIND_METHOD`. */
export const findParams = z.object({ message_id: z.string().min(1).max(1024) });

/** The method, over A2A and MCP, that sends a task an event. */
export const EVENT_METHOD = "bradk/event";

/** The params of `EVENT_METHOD`. `key` makes sending it again harmless. */
export const eventParams = z.object({ task_id: z.string(), name: z.string(), data: z.unknown(), key: z.string() });

/** The method, over A2A and MCP, that gives a task's timeline. */
export const TIMELINE_METHOD = "bradk/timeline";

/** The params of `TIMELINE_METHOD`. Without `content`, none is sent even if it is kept. */
export const timelineParams = z.object({ task_id: z.string(), content: z.boolean().default(false) });

/** Real clients hard-code ids such as "1", so only a message id this long marks a message as the same one again. */
export const MIN_RESEND_ID_LENGTH = 16;

const amount = z.number().min(0);
const usageFields = z.object({
  input_tokens: amount.default(0),
  output_tokens: amount.default(0),
  total_tokens: amount.optional(),
  inference_time: amount.default(0),
});
const toUsage = (wire: z.output<typeof usageFields>): Usage => ({
  inputTokens: wire.input_tokens,
  outputTokens: wire.output_tokens,
  totalTokens: wire.total_tokens ?? wire.input_tokens + wire.output_tokens,
  inferenceTime: wire.inference_time,
});
/** Other kits use the key `usage` for counts under other names, which must show as unknown and not as zero. */
const hasCounts = (wire: unknown) =>
  ["input_tokens", "output_tokens", "total_tokens"].some((key) => key in Object(wire));
const usage = z.unknown().refine(hasCounts).pipe(usageFields).transform(toUsage);
const modelUsage = usageFields
  .extend({
    cached_tokens: amount.optional(),
    cache_write_tokens: amount.optional(),
    reasoning_tokens: amount.optional(),
    cost: amount.optional(),
  })
  .transform((wire) => ({
    ...toUsage(wire),
    cachedTokens: wire.cached_tokens,
    cacheWriteTokens: wire.cache_write_tokens,
    reasoningTokens: wire.reasoning_tokens,
    cost: wire.cost,
  }));

const WIRE_RESOURCES = { tokens: "tokens", cost: "cost", toolCalls: "tool_calls" } as const;
const resource = z
  .enum(["tokens", "cost", "tool_calls"])
  .transform((name): Resource => (name === "tool_calls" ? "toolCalls" : name));

/** A usage as its four wire fields, and a model's further ones. */
export function usageToWire(usage: ModelUsage) {
  return {
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    total_tokens: usage.totalTokens,
    inference_time: usage.inferenceTime,
    cached_tokens: usage.cachedTokens,
    cache_write_tokens: usage.cacheWriteTokens,
    reasoning_tokens: usage.reasoningTokens,
    cost: usage.cost,
  };
}

/** A bill as the metadata of a task or event. */
export function billToWire(bill: Bill): Record<string, unknown> {
  const each = (shares: Record<string, Usage | null>) =>
    Object.fromEntries(Object.entries(shares).map(([name, share]) => [name, share && usageToWire(share)]));
  return {
    usage_total: usageToWire(bill.total),
    usage_by_agent: each(bill.byAgent),
    usage_by_model: each(bill.byModel),
    tool_calls_total: bill.toolCalls,
    cost_total: bill.cost,
    ...(bill.unpriced && { cost_partial: true, cost_unpriced: bill.unpriced }),
  };
}

/** The resources that a task waits for, as its `budget_request` metadata. */
export function needsToWire(needs: Resource[]): string[] {
  return needs.map((need) => WIRE_RESOURCES[need]);
}

const report = z.object({
  usage: lenient(usage),
  usage_total: lenient(usage),
  usage_by_agent: lenient(z.record(z.string(), usage.nullable())),
  usage_by_model: lenient(z.record(z.string(), modelUsage)),
  tool_calls_total: lenient(amount),
  cost_total: lenient(amount),
  cost_unpriced: lenient(z.object({ models: z.array(z.string()), agents: z.array(z.string()) })),
  budget_request: lenient(z.array(resource).min(1)),
  approvals: lenient(z.array(lenient(wireApproval))),
  error: lenient(z.object({ code: z.string() })),
  interrupt: lenient(wireQuestion),
  waiting: lenient(wireWaiting),
});

/** Reads what `agent` reports in the metadata of a task or event and of its status message, merged into one object. */
export function reportFromWire(
  agent: string,
  metadata: unknown,
): Pick<RemoteUpdate, "bill" | "usage" | "needs" | "question" | "errorCode" | "actions" | "approvals" | "waiting"> {
  const wire = report.safeParse(metadata).data;
  if (!wire) return {};
  const total = wire.usage_total;
  const byAgent = wire.usage_by_agent ?? { [agent]: total ?? null };
  const approvals = wire.approvals?.filter((each) => each !== undefined);
  const actions = approvals?.flatMap(({ questionId, tool, arguments: args, outcome }) =>
    outcome ? [[questionId, { tool, arguments: args, outcome }] as const] : [],
  );
  return {
    bill: total && {
      total,
      byAgent,
      byModel: wire.usage_by_model ?? {},
      toolCalls: wire.tool_calls_total ?? 0,
      cost: wire.cost_total,
      ...(wire.cost_unpriced && { unpriced: wire.cost_unpriced }),
    },
    usage: total ? undefined : wire.usage,
    needs: wire.budget_request,
    errorCode: wire.error?.code,
    actions: actions && Object.fromEntries(actions),
    approvals: approvals?.map(({ outcome: _outcome, ...approval }) => approval),
    question: wire.interrupt,
    // Other kits may use this key for something else.
    waiting: total && wire.waiting,
  };
}

/** A share as the `share` of a message or grant. */
export function shareToWire({ tokens, cost, toolCalls }: Allowance) {
  return { tokens, cost, tool_calls: toolCalls };
}

/** Parses what `shareToWire` made. */
export const wireShare = z
  .strictObject({ tokens: amount, cost: amount, tool_calls: amount })
  .partial()
  .transform(({ tool_calls, ...rest }): Allowance => ({ ...rest, toolCalls: tool_calls }));

/** The metadata of a message to a remote agent. Only one that has the extension, `isTeam`, is told who is behind it. */
export function messageMetadata({ terms, replyTo }: RemoteMessage, isTeam = true): Record<string, unknown> {
  const limited = terms.share && Object.keys(terms.share).length > 0;
  return {
    ...(replyTo?.questionId && { interrupt: { id: replyTo.questionId } }),
    [TEAM_EXTENSION]: {
      depth: terms.depth,
      new_task: !replyTo,
      retry_of: terms.retryOf,
      limits: { task_timeout: terms.timeoutMs / 1000 },
      share: limited && terms.share ? shareToWire(terms.share) : undefined,
      ...(isTeam && {
        requester: terms.requester,
        approver: terms.approver,
        memory_key: terms.memoryKey,
        person: terms.person,
      }),
    },
  };
}

/** Parses the extension's fields in a caller's message. A misspelt limit is an error, since it would limit nothing. */
export const wireTerms = z
  .object({
    depth: z.int().min(0).default(0),
    new_task: z.boolean().default(false),
    limits: z
      .strictObject({ max_tokens: amount, max_cost: amount, max_tool_calls: amount, task_timeout: amount })
      .partial()
      .default({}),
    share: wireShare.optional(),
    requester: lenient(plainName),
    approver: lenient(z.object({ name: plainName, role: plainName.optional() })),
    memory_key: plainName.optional(),
    person: lenient(plainName),
    retry_of: plainName.optional(),
  })
  .transform(({ depth, new_task, limits, share, requester, approver, memory_key, person, retry_of }) => ({
    depth,
    newTask: new_task,
    retryOf: retry_of,
    share,
    claims: { requester, approver, memoryKey: memory_key, person },
    limits: { tokens: limits.max_tokens, cost: limits.max_cost, toolCalls: limits.max_tool_calls },
    timeoutMs: limits.task_timeout === undefined ? undefined : limits.task_timeout * 1000,
  }));
