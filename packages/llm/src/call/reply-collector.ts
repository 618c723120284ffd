import {
  _mergeDicts,
  AIMessage,
  AIMessageChunk,
  type BaseMessage,
  mergeContent,
  mergeUsageMetadata,
} from "@langchain/core/messages";
import { cutReply, unreadableReply } from "./failure.js";
import { isUnfinished, type ReplyParts, toReply } from "./reply.js";

/** A piece of a streamed tool call. */
export interface CallFragment {
  id?: string;
  name?: string;
  args?: string;
  index?: number;
  /** On a gathered call: its name has come again since the last of its arguments, which may open the next call. */
  namedAgain?: boolean;
}

/** Gathers a streamed reply at a constant cost per chunk. */
export class ReplyCollector {
  readonly #parts: ReplyParts = { content: "", additional_kwargs: {}, response_metadata: {}, calls: [] };
  readonly #streamedCalls: CallFragment[] = [];
  #pendingText = "";
  #empty = true;

  /** Adds a chunk, and returns its text. */
  add(chunk: BaseMessage, info?: Record<string, unknown>): string {
    const parts = this.#parts;
    this.#empty = false;
    parts.id ??= chunk.id;
    Object.assign(parts.response_metadata, info, chunk.response_metadata);
    const { tool_calls: rawCalls, ...extra } = chunk.additional_kwargs;
    if (Object.keys(extra).length > 0) parts.additional_kwargs = _mergeDicts(parts.additional_kwargs, extra) ?? {};

    if (AIMessage.isInstance(chunk)) {
      if (chunk.usage_metadata) parts.usage = mergeUsageMetadata(parts.usage, chunk.usage_metadata);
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

/** Ollama gives every call index 0 and Google gives none, so a new id starts a new call whatever its index. */
export function addFragment(calls: CallFragment[], fragment: CallFragment): void {
  const { id, name, args, index } = fragment;
  const call = calls.findLast((call) => call.index === index && (!id || !call.id || call.id === id));
  if (!call) calls.push({ id, name, args: args ?? "", index });
  else if (!call.id && startsAnother(call, fragment)) {
    calls.push({ id, name: name || call.name, args: args ?? "", index });
  } else {
    call.namedAgain = !args && (call.namedAgain || Boolean(name && call.args));
    call.id ||= id;
    call.name ||= name;
    call.args += args ?? "";
  }
}

/** Some servers give no ids at all. Others repeat the name in every piece, so the same name alone starts nothing. */
function startsAnother(call: CallFragment, { name, args }: CallFragment): boolean {
  if (name && call.name && name !== call.name) return true;
  if (!(name || call.namedAgain) || !args?.trimStart().startsWith("{")) return false;
  if (!call.args?.trimEnd().endsWith("}")) return false;
  try {
    JSON.parse(call.args);
    return true;
  } catch {
    return false;
  }
}
