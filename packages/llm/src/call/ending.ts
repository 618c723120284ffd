import type { BaseMessage } from "@langchain/core/messages";

/** Why a reply ended before the model had finished it. */
export type Ending = "length" | "filtered" | "garbled" | "abandoned";

const ENDINGS: [Ending, RegExp][] = [
  ["length", /^(length|max_tokens|max_output_tokens|model_context_window_exceeded)$/i],
  ["filtered", /^(content_filter|refusal|blocklist|spii|(image_)?(safety|recitation|prohibited_content))$/i],
  ["garbled", /^malformed_function_call$/i],
  ["abandoned", /^(error|abort|insufficient_system_resource)$/i],
];

type Fields = Pick<BaseMessage, "additional_kwargs"> & { response_metadata: Record<string, unknown> };

/** Reads the finish reason, which each provider names and places in its own way. Undefined for a whole reply. */
export function earlyEnding({ response_metadata: meta, additional_kwargs: extra }: Fields): Ending | undefined {
  const reason =
    // OpenAI's Responses API keeps its reason here.
    Reflect.get(Object(meta.incomplete_details), "reason") ??
    meta.finish_reason ??
    meta.finishReason ??
    meta.stop_reason ??
    meta.done_reason ??
    extra.stop_reason ??
    extra.finishReason;
  return ENDINGS.find(([, words]) => words.test(String(reason)))?.[0];
}
