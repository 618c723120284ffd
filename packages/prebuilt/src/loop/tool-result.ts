import { jsonReady, toolResultLimit, type ValidToolCall } from "@bradk/core/calls";
import { redactorOf } from "@bradk/core/spi";
import { type MessageContent, ToolMessage } from "@langchain/core/messages";

/** The first `length` characters, never ending in half of a surrogate pair, which providers refuse. */
export function truncate(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}

function cutNote(limit: number, length: number): string {
  return `[The result was cut at ${limit} of its ${length} characters. Ask for less to see the rest.]`;
}

function cut(content: MessageContent, limit = toolResultLimit() ?? Infinity): MessageContent {
  if (typeof content === "string") {
    return content.length <= limit ? content : `${truncate(content, limit)}\n${cutNote(limit, content.length)}`;
  }
  let length = 0;
  const blocks = content.flatMap((block) => {
    if (block.type !== "text" || typeof block.text !== "string") return [block];
    const text = truncate(block.text, Math.max(0, limit - length));
    length += block.text.length;
    return text ? [{ ...block, text }] : [];
  });
  return length <= limit ? blocks : [...blocks, { type: "text", text: cutNote(limit, length) }];
}

/** Tells the model that a call went wrong. Most providers have no flag for that, so the text says it. */
export function errorResult({ id, name }: ValidToolCall, text: string): ToolMessage {
  return new ToolMessage({
    tool_call_id: id,
    name,
    status: "error",
    content: cut(`Error: ${redactorOf().text(text)}`),
  });
}

// LangChain takes any list of objects with a `type` for content blocks, which rows of data often are not.
const BLOCK_TYPES = ["text", "text-plain", "image", "image_url", "audio", "video", "file", "document"];
const PAYLOADS = ["text", "data", "url", "fileId", "image_url", "source", "source_type", "file"];
const DETAILS = ["type", "id", "mimeType", "mime_type", "metadata", "annotations", "cache_control"];
const DOCUMENT_DETAILS = ["title", "context", "citations"];

function isBlock(block: { type: string } | null): boolean {
  if (!block || !BLOCK_TYPES.includes(block.type)) return false;
  const isDocument = block.type === "text-plain" || (block.type === "document" && "source" in block);
  // A provider's client would drop any other field, so what has one is a row.
  const known = [...PAYLOADS, ...DETAILS, ...(isDocument ? DOCUMENT_DETAILS : [])];
  if (!Object.keys(block).every((field) => known.includes(field))) return false;
  return block.type === "text" ? "text" in block : PAYLOADS.some((field) => field in block);
}

function isContent(content: unknown): content is MessageContent {
  return Array.isArray(content) ? content.length > 0 && content.every(isBlock) : typeof content === "string";
}

/** What LangChain makes of a result that `JSON.stringify` throws on. */
const UNSERIALIZED = /^\[object Object\](,|$)/;

/** What a tool returned, as the message that answers its call. */
export function resultOf(call: ValidToolCall, output: unknown): ToolMessage {
  const { id, name } = call;
  const message = ToolMessage.isInstance(output) ? output : undefined;
  const value = message ? message.content : output;
  if (typeof value === "string" && UNSERIALIZED.test(value)) {
    return errorResult(call, `${name} ran, but its result is not JSON. Does it hold a bigint or a circular reference?`);
  }
  const content = cut(isContent(value) ? value : (JSON.stringify(jsonReady(value)) ?? ""));
  return new ToolMessage({
    tool_call_id: id,
    name,
    status: message?.status ?? "success",
    artifact: message?.artifact,
    content: content.length > 0 ? content : "(no output)",
  });
}
