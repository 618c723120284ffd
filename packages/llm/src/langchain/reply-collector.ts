import { finishReason } from "@bradk/core/calls";
import {
  AIMessage,
  AIMessageChunk,
  type BaseMessage,
  mergeContent,
  mergeUsageMetadata,
  type UsageMetadata,
} from "@langchain/core/messages";
import { addFragment, type StreamedCall } from "../call/call-fragments.js";
import { cutReply, unreadableReply } from "../call/failure.js";
import { type ReplyParts, toReply } from "../call/reply.js";

/** Providers whose complete replies always say why they ended. */
const GIVE_FINISH_REASON = ["openai", "deepseek", "anthropic", "google-genai"];

/** Gathers a LangChain model's streamed reply at a constant cost per chunk. */
export class ReplyCollector {
  readonly #parts: ReplyParts = { content: "", additional_kwargs: {}, response_metadata: {}, calls: [] };
  readonly #streamedCalls: StreamedCall[] = [];
  #pendingText = "";
  #empty = true;

  /** What the reply has cost so far. */
  get usage(): UsageMetadata | undefined {
    return this.#parts.usage;
  }

  /** Adds a chunk, and returns its text. */
  add(chunk: BaseMessage): string {
    const parts = this.#parts;
    this.#empty = false;
    parts.id ??= chunk.id;
    Object.assign(parts.response_metadata, chunk.response_metadata);
    const { tool_calls: rawCalls, ...extra } = chunk.additional_kwargs;
    if (Object.keys(extra).length > 0) {
      const chunkOf = (additional_kwargs: typeof extra) => new AIMessageChunk({ content: "", additional_kwargs });
      parts.additional_kwargs = chunkOf(parts.additional_kwargs).concat(chunkOf(extra)).additional_kwargs;
    }

    if (AIMessage.isInstance(chunk)) {
      if (chunk.usage_metadata) parts.usage = addChunkUsage(parts.usage, chunk.usage_metadata);
      const fragments = AIMessageChunk.isInstance(chunk) ? (chunk.tool_call_chunks ?? []) : [];
      for (const fragment of fragments) addFragment(this.#streamedCalls, fragment);
      if (fragments.length === 0) parts.calls.push(...(chunk.tool_calls ?? []), ...(chunk.invalid_tool_calls ?? []));
    } else {
      // When a compatible server names no role, LangChain leaves the calls in OpenAI's own form.
      for (const { id, index, function: call } of rawCalls ?? []) {
        addFragment(this.#streamedCalls, { id, index, name: call?.name, args: call?.arguments });
      }
    }

    const { content } = chunk;
    if (typeof content === "string") {
      this.#pendingText += content;
      return content;
    }
    if (content.length === 0) return "";
    this.#flushText();
    parts.content = mergeContent(parts.content, content);
    return content.map((block) => (block.type === "text" && typeof block.text === "string" ? block.text : "")).join("");
  }

  /** The whole reply. Throws if the stream was empty or stopped before its end. */
  finish(): AIMessage {
    if (this.#empty) throw unreadableReply();
    if (isUnfinished(this.#parts)) throw cutReply();
    this.#flushText();
    return toReply({ ...this.#parts, calls: [...this.#parts.calls, ...this.#streamedCalls] });
  }

  #flushText(): void {
    if (this.#pendingText) this.#parts.content = mergeContent(this.#parts.content, this.#pendingText);
    this.#pendingText = "";
  }
}

/** Checks a reply that came whole. */
export function checkedReply(message: BaseMessage | undefined): AIMessage {
  if (!AIMessage.isInstance(message)) throw unreadableReply();
  const { id, content, additional_kwargs, response_metadata, usage_metadata: usage } = message;
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];
  const parts: ReplyParts = { id, content, additional_kwargs, response_metadata, usage, calls };
  if (typeof content !== "string" && !Array.isArray(content)) throw unreadableReply();
  if (content.length === 0 && calls.length === 0 && isUnfinished(parts)) throw unreadableReply();
  return toReply(parts);
}

/** Whether the reply lacks the finish reason that its provider always sends. */
function isUnfinished(parts: ReplyParts): boolean {
  return GIVE_FINISH_REASON.includes(String(parts.response_metadata.model_provider)) && !finishReason(parts);
}

/** LangChain's chunks give the tokens that they add, but some repeat the whole count of cached ones. */
function addChunkUsage(sum: UsageMetadata | undefined, chunk: UsageMetadata): UsageMetadata {
  const merged = mergeUsageMetadata(sum, chunk);
  for (const key of ["cache_read", "cache_creation"] as const) {
    const most = Math.max(sum?.input_token_details?.[key] ?? 0, chunk.input_token_details?.[key] ?? 0);
    if (most) merged.input_token_details = { ...merged.input_token_details, [key]: most };
  }
  return merged;
}
