import { readFile } from "node:fs/promises";
import { relative } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { BradkError, type ErrorCode, messageOf } from "../errors.js";

const MAX_BYTES = 1024 * 1024;

/** A path as short as it can be said, for messages. */
export function nearPath(path: string): string {
  const short = relative(".", path);
  return short.startsWith("..") ? path : short;
}

/** Without a byte order mark, UTF-16 shows in the zero byte of its first character. */
const encodingOf = (bytes: Buffer) => getBOMEncoding(bytes) ?? ["utf-16be", "utf-16le"][bytes.indexOf(0)] ?? "utf-8";

/**
 * Reads a settings file as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark, and with any
 * line ends. Returns undefined when there is no such file.
 */
export async function readTextFile(path: string, code: ErrorCode): Promise<string | undefined> {
  let bytes: Buffer;
  try {
    bytes = await readFile(path);
  } catch (cause) {
    if (cause instanceof Error && "code" in cause && cause.code === "ENOENT") return undefined;
    throw new BradkError(code, `${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
  if (bytes.length > MAX_BYTES) throw new BradkError(code, `${path} is larger than 1 MiB. Is it the right file?`);
  let text: string;
  try {
    text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new BradkError(code, `${path} is not valid UTF-8. Save it as UTF-8.`, { cause });
  }
  if (/^\s*```/.test(text))
    throw new BradkError(code, `${path} starts with a Markdown fence. Remove the \`\`\` lines.`);
  return text.replace(/^\uFEFF+/, "").replace(/\r+\n?/g, "\n");
}
