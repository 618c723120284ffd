import type { AIMessage, UsageMetadata } from "@langchain/core/messages";
import type { OpenAIClient } from "@langchain/openai";
import { cutReply, unreadableReply } from "../../call/failure.js";
import { type ReplyParts, toReply } from "../../call/reply.js";
import { addFragment, type CallFragment } from "../../call/reply-collector.js";

/** A whole message, or a piece of one. Compatible servers leave out whatever they like. */
interface Said {
  content?: string | { type?: string; text?: string }[] | null;
  reasoning_content?: string | null;
  tool_calls?: { id?: string; index?: number; function?: { name?: string; arguments?: string } }[] | null;
}

/** A whole response, or one chunk of a stream. */
export interface Completion {
  id?: string;
  model?: string;
  system_fingerprint?: string | null;
  service_tier?: string | null;
  choices?: { message?: Said; delta?: Said; finish_reason?: string | null }[];
  usage?: OpenAIClient.CompletionUsage | null;
  error?: object;
}

/** The reply in a response that came whole. */
export function wholeReply(completion: Completion): AIMessage {
  const message = completion.choices?.[0]?.message;
  if (!message) throw unreadableReply();
  const reason = completion.choices?.[0]?.finish_reason;
  const content = textOf(message);
  const calls = (message.tool_calls ?? []).map(({ id, function: call }) => ({
    id,
    name: call?.name,
    args: call?.arguments,
  }));
  if (!content && calls.length === 0 && !reason) throw unreadableReply();
  return replyOf(completion, reason, { content, calls }, message.reasoning_content);
}

/** Gathers a streamed reply, with no object per token. */
export class CompletionReader {
  #text = "";
  #reasoning = "";
  readonly #calls: CallFragment[] = [];
  #first: Completion | undefined;
  #usage: Completion["usage"];
  #reason: string | null | undefined;

  /** Adds a chunk, and returns its text. */
  add(chunk: Completion): string {
    this.#usage = chunk.usage ?? this.#usage;
    const choice = chunk.choices?.[0];
    if (!choice) return "";
    this.#first ??= chunk;
    this.#reason ||= choice.finish_reason;
    const { delta } = choice;
    if (!delta) return "";
    for (const { id, index, function: call } of delta.tool_calls ?? []) {
      addFragment(this.#calls, { id, index, name: call?.name, args: call?.arguments });
    }
    const text = textOf(delta);
    this.#text += text;
    this.#reasoning += delta.reasoning_content ?? "";
    return text;
  }

  /** The whole reply. Throws if the stream was empty or stopped before its end. */
  finish(): AIMessage {
    if (!this.#first) throw unreadableReply();
    if (!this.#reason) throw cutReply();
    const said = { content: this.#text, calls: this.#calls };
    return replyOf({ ...this.#first, usage: this.#usage }, this.#reason, said, this.#reasoning);
  }
}

function textOf({ content }: Said): string {
  if (typeof content === "string") return content;
  if (content === null || content === undefined) return "";
  if (!Array.isArray(content)) throw unreadableReply();
  return content.map((block) => (block.type === "text" ? (block.text ?? "") : "")).join("");
}

/** The metadata has the names that LangChain's own OpenAI model gives it. */
function replyOf(
  { id, model, system_fingerprint, service_tier, usage }: Completion,
  reason: string | null | undefined,
  said: Pick<ReplyParts, "content" | "calls">,
  reasoning: Said["reasoning_content"],
): AIMessage {
  return toReply({
    id,
    ...said,
    additional_kwargs: reasoning ? { reasoning_content: reasoning } : {},
    response_metadata: {
      model_provider: "openai",
      model_name: model,
      ...(reason && { finish_reason: reason }),
      ...(system_fingerprint && { system_fingerprint }),
      ...(service_tier && { service_tier }),
      ...(usage && { usage }),
    },
    usage: usage ? usageOf(usage) : undefined,
  });
}

function usageOf(usage: OpenAIClient.CompletionUsage): UsageMetadata {
  const { prompt_tokens_details: input, completion_tokens_details: output } = usage;
  return {
    input_tokens: usage.prompt_tokens,
    output_tokens: usage.completion_tokens,
    total_tokens: usage.total_tokens,
    ...(input && { input_token_details: { audio: input.audio_tokens, cache_read: input.cached_tokens } }),
    ...(output && { output_token_details: { audio: output.audio_tokens, reasoning: output.reasoning_tokens } }),
  };
}
