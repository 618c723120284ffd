// What Google's ADK puts in its parts, in Python and in JavaScript.
import type { Part, Question } from "@bradk/core";
import { jsonIn, resumeValue, textOf, verdictOf } from "@bradk/core/spi";
import { z } from "zod";

const CALL_TYPES: unknown[] = ["function_call", "function_response", "tool_call", "tool_response"];
const CONFIRMATION = "adk_request_confirmation";
const ID_PREFIX = "adk:";

const callRef = z.object({ id: z.string(), name: z.string() });
const toolCall = z.object({ name: z.string(), args: z.unknown().default({}) });
const pendingCall = callRef.extend({ args: z.record(z.string(), z.unknown()).catch({}) });
const hinted = z.object({ hint: z.string() });

/** Whether a part is the model's reasoning, or the record of a tool call. ADK sends both among its answer's parts. */
export function isAdkNote({ metadata }: Part): boolean {
  return metadata?.adk_thought === true || CALL_TYPES.includes(metadata?.adk_type);
}

function wordsOf({ name, args }: z.output<typeof pendingCall>): string {
  const guarded = name === CONFIRMATION && toolCall.safeParse(args.originalFunctionCall).data;
  if (guarded) {
    const hint = hinted.safeParse(args.toolConfirmation).data?.hint ?? "";
    return `May ${guarded.name} run with ${JSON.stringify(guarded.args)}? ${hint}`.trim();
  }
  const { message, ...rest } = args;
  if (typeof message !== "string") return `${name} ${JSON.stringify(args)}`;
  const details = Object.entries(rest).filter(([, value]) => value !== null);
  return details.length > 0 ? `${message}\n${JSON.stringify(Object.fromEntries(details))}` : message;
}

/**
 * ADK asks by leaving function calls open, and goes on only when a reply names them. They are kept in the question's
 * id, which comes back with the reply whichever process sends it.
 */
export function adkQuestion(parts: readonly Part[]): (Partial<Question> & { text: string }) | undefined {
  const calls = parts.flatMap((part) => {
    const isCall = part.kind === "data" && part.metadata?.adk_type === "function_call";
    return (isCall && pendingCall.safeParse(part.data).data) || [];
  });
  const [first, ...others] = calls;
  if (!first) return undefined;
  const isOneApproval = first.name === CONFIRMATION && others.length === 0;
  const guarded = isOneApproval && toolCall.safeParse(first.args.originalFunctionCall).data;
  return {
    id: ID_PREFIX + JSON.stringify(calls.map(({ id, name }) => ({ id, name }))),
    text: calls.map(wordsOf).join("\n"),
    ...(guarded && { approval: { tool: guarded.name, arguments: guarded.args } }),
  };
}

/** A reply to an `adkQuestion` as a response to each of its calls. Any other message stays as it is. */
export function adkReply(parts: Part[], questionId = ""): Part[] {
  const named = questionId.startsWith(ID_PREFIX) && jsonIn(questionId.slice(ID_PREFIX.length));
  const calls = z.array(callRef).safeParse(named).data;
  if (!calls || parts.some(isAdkNote)) return parts;
  const data = parts.flatMap((part) => (part.kind === "data" ? [part.data] : []));
  const [answer = textOf(parts) || data[0]] = parts.flatMap(resumeValue);
  const verdict = verdictOf(answer);
  // ADK runs a call only as it was proposed, so an approval with other arguments is none.
  const confirmed = verdict?.approved === true && !verdict.arguments;
  const responses = calls.map((call): Part => {
    const response = call.name === CONFIRMATION ? { confirmed } : { result: answer };
    return { kind: "data", data: { ...call, response }, metadata: { adk_type: "function_response" } };
  });
  return [...responses, ...parts.filter(({ kind }) => kind === "file")];
}
