import { BradkError } from "@bradk/core";
import type { AIMessage } from "@langchain/core/messages";
import { z } from "zod";

const REASON_FIELDS = ["finish_reason", "finishReason", "stop_reason", "done_reason"];
const OUT_OF_TOKENS = /^(length|max_tokens|max_output_tokens|model_context_window_exceeded)$/i;
// OpenAI's Responses API keeps its reason here.
const Incomplete = z.object({ reason: z.string().regex(OUT_OF_TOKENS) });

/** Whether the reply ended because the model ran out of tokens, and not because it had finished. */
export function isCutOff({ response_metadata, additional_kwargs }: AIMessage): boolean {
  const said: Record<string, unknown> = { ...additional_kwargs, ...response_metadata };
  if (said.incomplete_details) return Incomplete.safeParse(said.incomplete_details).success;
  return REASON_FIELDS.some((field) => OUT_OF_TOKENS.test(String(said[field])));
}

/** The model ran out of tokens again after it was told to be brief. */
export function cutOffTwice(): BradkError {
  const fix = "Ask for less, raise its output limit or context size, or use another model.";
  return new BradkError("model_output", `The model ran out of tokens twice before it finished its reply. ${fix}`);
}
