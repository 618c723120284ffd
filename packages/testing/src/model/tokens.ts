import type { ModelMessage } from "./script.js";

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
