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
import type { AttemptListener } from "../call/model.js";
import { type ReplyParts, toReply } from "../call/reply.js";

/** Providers whose complete replies always say why they ended. */
const GIVE_FINISH_REASON = ["openai", "deepseek", "anthropic", "google-genai"];

/** Gathers a LangChain model's streamed reply at a constant cost per chunk. Throws if it stops before its end. */
export async function collectReply(chunks: AsyncIterable<BaseMessage>, listener: AttemptListener): Promise<AIMessage> {
  const parts: ReplyParts = { content: "", additional_kwargs: {}, response_metadata: {}, calls: [] };
  const streamedCalls: StreamedCall[] = [];
  let usage: UsageMetadata | undefined;
  let pendingText = "";
  let isEmpty = true;
  const content = () => (pendingText ? mergeContent(parts.content, pendingText) : parts.content);

  for await (const chunk of chunks) {
    listener.onAlive();
    isEmpty = false;
    parts.id ??= chunk.id;
    Object.assign(parts.response_metadata, chunk.response_metadata);
    const { tool_calls: rawCalls, ...extra } = chunk.additional_kwargs;
    if (Object.keys(extra).length > 0) {
      const chunkOf = (additional_kwargs: typeof extra) => new AIMessageChunk({ content: "", additional_kwargs });
      parts.additional_kwargs = chunkOf(parts.additional_kwargs).concat(chunkOf(extra)).additional_kwargs;
    }

    if (AIMessage.isInstance(chunk)) {
      if (chunk.usage_metadata) usage = addChunkUsage(usage, chunk.usage_metadata);
      const fragments = AIMessageChunk.isInstance(chunk) ? (chunk.tool_call_chunks ?? []) : [];
      for (const fragment of fragments) addFragment(streamedCalls, fragment);
      if (fragments.length === 0) parts.calls.push(...(chunk.tool_calls ?? []), ...(chunk.invalid_tool_calls ?? []));
    } else {
      // When a compatible server names no role, LangChain leaves the calls in OpenAI's own form.
      for (const { id, index, function: call } of rawCalls ?? []) {
        addFragment(streamedCalls, { id, index, name: call?.name, args: call?.arguments });
      }
    }

    if (typeof chunk.content === "string") pendingText += chunk.content;
    else if (chunk.content.length > 0) {
      parts.content = mergeContent(content(), chunk.content);
      pendingText = "";
    }
    if (usage) listener.onUsage(usage);
    const text = textOf(chunk);
    if (text) listener.onText?.(text);
  }
  if (isEmpty) throw unreadableReply();
  if (isUnfinished(parts)) throw cutReply();
  return toReply({ ...parts, usage, content: content(), calls: [...parts.calls, ...streamedCalls] });
}

/** A message's own `text` converts its content on every read, which costs too much for each token. */
function textOf({ content }: BaseMessage): string {
  if (typeof content === "string") return content;
  return content.map((block) => (block.type === "text" && typeof block.text === "string" ? block.text : "")).join("");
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
