import { readFileSync } from "node:fs";
import { messageOf } from "@bradk/core/spi";
import { invalidInput } from "./invalid-input.js";

/** A user's text file, which is to be added to and otherwise left byte for byte. */
export interface EditableFile {
  path: string;
  /** Undefined if there is no such file. */
  bytes: Buffer | undefined;
  /** With its own line ends, and any byte order mark. */
  text: string;
  lineEnd: string;
  /** A new text, in the file's encoding. */
  encode(text: string): Buffer;
}

function bytesOf(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (cause) {
    if (Reflect.get(Object(cause), "code") === "ENOENT") return undefined;
    throw invalidInput(`${path} cannot be read: ${messageOf(cause)}`);
  }
}

/** Reads a file in UTF-8 or UTF-16. One that does not exist is empty. */
export function openEditable(path: string): EditableFile {
  const bytes = bytesOf(path);
  const content = bytes ?? Buffer.alloc(0);
  const isBigEndian = content[0] === 0 || content[0] === 0xfe;
  const encoding = isBigEndian || content[1] === 0 || content[0] === 0xff ? "utf16le" : "utf8";
  const ordered = (buffer: Buffer) => (isBigEndian && buffer.length % 2 === 0 ? Buffer.from(buffer).swap16() : buffer);
  const text = ordered(content).toString(encoding);
  const encode = (text: string) => ordered(Buffer.from(text, encoding));
  if (!encode(text).equals(content)) throw invalidInput(`${path} is not valid UTF-8. Save it as UTF-8.`);
  return { path, bytes, text, lineEnd: /\r\n?|\n/.exec(text)?.[0] ?? "\n", encode };
}

/** `text` with `lines` after it, each with the line end of `file`. */
export function withLines({ text, lineEnd }: Pick<EditableFile, "text" | "lineEnd">, lines: string[]): string {
  const isOpen = /[^\r\n\uFEFF]$/.test(text);
  return `${text}${isOpen ? lineEnd : ""}${lines.join(lineEnd)}${lineEnd}`;
}
