import { largeIntegerText, type RawToolCall, roundedText, uniqueCallId } from "@bradk/core/calls";
import { isJsonObject, jsonIn } from "@bradk/core/spi";
import { AIMessage, type BaseMessage, type UsageMetadata } from "@langchain/core/messages";

/** What a reply is made from. */
export interface ReplyParts extends Pick<BaseMessage, "id" | "content" | "additional_kwargs"> {
  response_metadata: Record<string, unknown>;
  usage?: Partial<UsageMetadata>;
  calls: RawToolCall[];
  /** Whether the arguments' numbers are sure to be as the model wrote them. A LangChain model may have parsed them. */
  verbatim?: boolean;
}

/**
 * Builds the message. Every call gets an id. Arguments that are not a JSON object make it an invalid call, and so does
 * an integer that a number cannot hold.
 */
export function toReply(parts: ReplyParts): AIMessage {
  const { calls, usage, verbatim, additional_kwargs, ...fields } = parts;
  const valid: AIMessage["tool_calls"] = [];
  const invalid: AIMessage["invalid_tool_calls"] = [];
  const ids = new Set<string>();
  for (const call of calls) {
    const id = uniqueCallId(call.id, ids);
    const name = call.name ?? "";
    const args = toArgs(call.args);
    const original = additional_kwargs.tool_calls?.find((raw) => raw.id === call.id)?.function?.arguments;
    const text = typeof call.args === "string" ? call.args : (original ?? JSON.stringify(call.args ?? {}));
    const inexact = args && (largeIntegerText(text) ?? (verbatim ? undefined : roundedText(args)));
    if (args && !inexact) valid.push({ type: "tool_call", id, name, args });
    else {
      const error = inexact ?? "The arguments are not a JSON object.";
      invalid.push({ type: "invalid_tool_call", id, name, args: text, error });
    }
  }
  // OpenAI's raw copy of the calls would be sent back as it is, broken arguments included.
  const { tool_calls: _raw, ...extra } = additional_kwargs;
  return new AIMessage({
    ...fields,
    id: fields.id || `run-${crypto.randomUUID()}`,
    additional_kwargs: extra,
    tool_calls: valid,
    invalid_tool_calls: invalid,
    usage_metadata: usage && completeUsage(usage),
  });
}

// Strict on purpose: LangChain's lenient parser would turn `{"amount": 10` into a call that the model never finished.
function toArgs(raw: unknown): object | undefined {
  const value = typeof raw === "string" ? jsonIn(raw.trim() || "{}") : (raw ?? {});
  return isJsonObject(value) ? value : undefined;
}

/** The usage with counts that can be billed. */
export function completeUsage(usage: Partial<UsageMetadata>): UsageMetadata {
  const input = count(usage.input_tokens);
  // Google bills reasoning as output, but shows it only in the total.
  const output = Math.max(count(usage.output_tokens), count(usage.total_tokens) - input);
  return { ...usage, input_tokens: input, output_tokens: output, total_tokens: input + output };
}

function count(value = 0): number {
  return Number.isFinite(value) && value > 0 ? value : 0;
}
