import { AIMessage, type BaseMessage, type UsageMetadata } from "@langchain/core/messages";
import { earlyEnding } from "./ending.js";
import { cutReply, garbledReply, unreadableReply } from "./failure.js";

/** A tool call as the model gave it. `args` is JSON text or a parsed value, and may be broken. */
export interface RawToolCall {
  id?: string;
  name?: string;
  args?: unknown;
}

/** What a reply is made from. */
export interface ReplyParts extends Pick<BaseMessage, "id" | "content" | "additional_kwargs"> {
  response_metadata: Record<string, unknown>;
  usage?: UsageMetadata;
  calls: RawToolCall[];
}

/** Providers whose complete replies always say why they ended. */
const SAYS_WHY = ["openai", "deepseek", "anthropic", "google-genai"];

/** Whether the reply lacks the finish reason that its provider always sends. */
export function isUnfinished({ response_metadata: meta, additional_kwargs: extra }: ReplyParts): boolean {
  if (!SAYS_WHY.includes(String(meta.model_provider))) return false;
  const reason = meta.finish_reason ?? meta.finishReason ?? meta.stop_reason ?? extra.stop_reason;
  // OpenAI's Responses API has a status instead.
  return !reason && meta.status !== "completed" && meta.status !== "incomplete";
}

/** Checks a reply that came whole. */
export function checkedReply(message: BaseMessage | undefined, info?: Record<string, unknown>): AIMessage {
  if (!AIMessage.isInstance(message)) throw unreadableReply();
  const parts: ReplyParts = {
    id: message.id,
    content: message.content,
    additional_kwargs: message.additional_kwargs,
    response_metadata: { ...info, ...message.response_metadata },
    usage: message.usage_metadata,
    calls: [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])],
  };
  if (typeof parts.content !== "string" && !Array.isArray(parts.content)) throw unreadableReply();
  if (parts.content.length === 0 && parts.calls.length === 0 && isUnfinished(parts)) throw unreadableReply();
  return toReply(parts);
}

/**
 * Builds the message. Every call gets an id, and arguments that are not a JSON object make it an invalid call.
 * Throws for a reply that its server gave up on.
 */
export function toReply(parts: ReplyParts): AIMessage {
  const { calls, usage, additional_kwargs, ...fields } = parts;
  const ending = earlyEnding(parts);
  if (ending === "garbled") throw garbledReply();
  if (ending === "abandoned") throw cutReply();
  if (ending === "length") fields.response_metadata = { ...fields.response_metadata, finish_reason: "length" };
  const valid: AIMessage["tool_calls"] = [];
  const invalid: AIMessage["invalid_tool_calls"] = [];
  const ids = new Set<string>();
  for (const call of calls) {
    const id = call.id && !ids.has(call.id) ? call.id : `call_${crypto.randomUUID().replaceAll("-", "")}`;
    ids.add(id);
    const name = call.name ?? "";
    const args = toArgs(call.args);
    if (args) valid.push({ type: "tool_call", id, name, args });
    else {
      const text = typeof call.args === "string" ? call.args : JSON.stringify(call.args);
      invalid.push({ type: "invalid_tool_call", id, name, args: text, error: "The arguments are not a JSON object." });
    }
  }
  // OpenAI's raw copy of the calls would be sent back as it is, broken arguments included.
  const { tool_calls: _raw, ...extra } = additional_kwargs;
  return new AIMessage({
    ...fields,
    additional_kwargs: extra,
    tool_calls: valid,
    invalid_tool_calls: invalid,
    usage_metadata: usage && completeUsage(usage),
  });
}

// Strict on purpose: LangChain's lenient parser would turn `{"amount": 10` into a call that the model never finished.
function toArgs(raw: unknown): object | undefined {
  try {
    const value: unknown = typeof raw === "string" ? JSON.parse(raw.trim() || "{}") : (raw ?? {});
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function completeUsage(usage: UsageMetadata): UsageMetadata {
  const input = count(usage.input_tokens);
  // Google bills reasoning as output, but shows it only in the total.
  const output = Math.max(count(usage.output_tokens), count(usage.total_tokens) - input);
  return { ...usage, input_tokens: input, output_tokens: output, total_tokens: input + output };
}

function count(value: number): number {
  return Number.isFinite(value) && value > 0 ? value : 0;
}
