import type { AIMessage } from "@langchain/core/messages";
import { BradkError, type ErrorCode } from "../errors.js";

/** Why a model's reply ended. Only `whole` is an answer. */
export type ReplyEnding = "whole" | "length" | "filtered" | "refusal" | "garbled" | "abandoned" | "unknown";

// A reason may be repeated: LangChain joins the reasons of a stream's chunks.
const reasons = (words: string) => new RegExp(`^(${words})+$`, "i");
const ENDINGS: [ReplyEnding, RegExp][] = [
  ["whole", reasons("stop|stop_sequence|end|end_turn|eos|eos_token|complete|tool_calls?|tool_use|function_call")],
  ["length", reasons("length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded")],
  ["refusal", reasons("refusal")],
  ["filtered", reasons("content_filter(ed)?|blocklist|spii|(image_)?(safety|recitation|prohibited_content)")],
  ["garbled", reasons("malformed_function_call")],
  ["abandoned", reasons("error|abort|insufficient_system_resource")],
];

type Fields = Pick<AIMessage, "additional_kwargs"> & { response_metadata: Record<string, unknown> };

/** The provider's word for why the reply ended, from wherever its LangChain package puts it. */
export function finishReason({ response_metadata: meta, additional_kwargs: extra }: Fields): string | undefined {
  const reason =
    // OpenAI's Responses API has a status, and a reason only for an incomplete reply.
    Reflect.get(Object(meta.incomplete_details), "reason") ??
    // For Gemini, `finish_reason` is LangChain's translation, which has fewer words.
    meta.finishReason ??
    extra.finishReason ??
    meta.finish_reason ??
    meta.stop_reason ??
    meta.stopReason ??
    meta.done_reason ??
    extra.stop_reason ??
    (meta.status === "completed" ? "stop" : meta.status);
  return typeof reason === "string" && reason ? reason : undefined;
}

/** How a reply ended. One that gives no reason, as a hand-made one does, is whole. */
export function endingOf(reply: Fields): ReplyEnding {
  if (reply.additional_kwargs.refusal) return "refusal";
  const reason = finishReason(reply) ?? "stop";
  return ENDINGS.find(([, words]) => words.test(reason))?.[0] ?? "unknown";
}

/** A model's reply was cut off, filtered or refused, or ended for an unknown reason. */
export class IncompleteReplyError extends BradkError {
  readonly #reply: AIMessage;

  constructor(code: ErrorCode, message: string, reply: AIMessage) {
    super(code, message);
    this.#reply = reply;
  }

  /** As much as the model wrote. It is a getter so that logs leave it out. */
  get reply(): AIMessage {
    return this.#reply;
  }
}

const QUOTED_CHARS = 500;

/** The error for a reply that is not whole. */
export function incompleteReply(reply: AIMessage): IncompleteReplyError | undefined {
  const ending = endingOf(reply);
  if (ending === "whole") return undefined;
  const error = (code: ErrorCode, message: string) => new IncompleteReplyError(code, message, reply);
  if (ending === "length") {
    const fix = "Ask for less, or raise its output limit or context size.";
    return error("model_truncated", `The model ran out of tokens before it finished its reply. ${fix}`);
  }
  if (ending === "filtered") {
    return error("model_filtered", "The provider's content filter stopped the reply. Reword the request.");
  }
  if (ending === "refusal") {
    const words = String(reply.additional_kwargs.refusal || reply.text).trim();
    return error("model_refused", `The model refused the request${words ? `: ${words.slice(0, QUOTED_CHARS)}` : "."}`);
  }
  const reason = JSON.stringify(finishReason(reply)?.slice(0, 60));
  return error("model_incomplete", `The model's reply ended with the reason ${reason}, and may not be whole.`);
}
