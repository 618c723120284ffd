import { styleText } from "node:util";

/** Control characters but tab and line feed, and the marks that reorder text, which could disguise an approval. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const spelledOut = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text from outside, with all that a terminal would act on spelled out. Any part of a text is as safe as the whole. */
export function printable(text: string): string {
  return text.replaceAll("\r", "").replace(UNSAFE, spelledOut);
}

/** As `printable`, on one line of at most `length` characters. */
export function oneLine(text: string, length = 200): string {
  const line = printable(text.replace(/\s+/g, " ").trim());
  return line.length > length ? `${line.slice(0, length - 1).replace(/\p{Cs}$/u, "")}…` : line;
}

/** JSON with the same value as `JSON.stringify`'s, which leaves some control characters as they are. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, spelledOut);
}

/** Styles `text` if `stream` shows colours. */
export function paint(stream: NodeJS.WriteStream, style: Parameters<typeof styleText>[0], text: string): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}

/** `text` as one word of a command that is meant to be pasted into a shell. */
export function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
