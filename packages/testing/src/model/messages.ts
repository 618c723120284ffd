import { isObject, parsedIfJson } from "../wire/json.js";
import type { ModelFile, ModelMessage } from "./script.js";

/** The text of content that is a string or a list of parts. */
export function textOf(content: string | readonly { text?: string }[] | null | undefined): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

/** The parts of content, or none if it is a string. */
export function partsOf<Part>(content: string | Part[] | null | undefined): Part[] {
  return Array.isArray(content) ? content : [];
}

/** The file in a base64 data URL, or undefined for anything else. */
export function fromDataUrl(url: string | null | undefined, filename?: string): ModelFile | undefined {
  const [head, mediaType = ""] = /^data:([^,]*);base64,/.exec(url ?? "") ?? [];
  return url && head ? { mediaType, data: url.slice(head.length), ...(filename && { filename }) } : undefined;
}

/** A message without its empty lists and absent fields, so that a test can compare it whole. */
export function toMessage(
  fields: Omit<ModelMessage, "files" | "reasoning"> & { files?: (ModelFile | undefined)[]; reasoning?: unknown },
): ModelMessage {
  const { role, text, toolCalls, toolCallId, reasoning } = fields;
  const files = fields.files?.filter((file) => file !== undefined);
  const message: ModelMessage = { role, text };
  if (toolCalls?.length) message.toolCalls = toolCalls;
  if (role === "tool") message.toolCallId = toolCallId;
  if (files?.length) message.files = files;
  if (typeof reasoning === "string") message.reasoning = reasoning;
  return message;
}

/** Tool arguments as an object, or the text itself when it is not a JSON object. */
export function parseArgs(json: string): Record<string, unknown> | string {
  const value = parsedIfJson(json);
  return isObject(value) ? value : json;
}

/** For formats whose ids are optional: numbers calls without one, and gives such a result to the oldest open call. */
export function assignCallIds(messages: ModelMessage[]): ModelMessage[] {
  const open: string[] = [];
  let count = 0;
  for (const message of messages) {
    if (message.role === "tool") {
      const named = open.indexOf(message.toolCallId ?? "");
      message.toolCallId = open.splice(Math.max(named, 0), 1)[0] ?? message.toolCallId;
    }
    for (const call of message.toolCalls ?? []) {
      call.id ||= `call_${++count}`;
      open.push(call.id);
    }
  }
  return messages;
}

/** Splits text into the scripted model's tokens: a word each, with the space before it. */
export function tokenize(text: string): string[] {
  return text.match(/\s*\S+|\s+/g) ?? [];
}

/** How many tokens a text has. */
export function countTokens(text: string): number {
  return tokenize(text).length;
}

/** How many tokens a prompt has. Only the messages' text counts. */
export function countInput(messages: readonly ModelMessage[]): number {
  return messages.reduce((sum, message) => sum + countTokens(message.text), 0);
}
