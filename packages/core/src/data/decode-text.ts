// Files as text, for the packages that show them to a model.
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";

const TEXTUAL = /^text\/|[/+](x-)?(json|jsonl|ndjson|xml|yaml|toml|csv|sql|sh|javascript|typescript)\s*(;|$)/i;

/** Whether files of this media type hold text. */
export function isTextType(mediaType: string | undefined): boolean {
  return TEXTUAL.test(mediaType ?? "");
}

/**
 * A file's text, by its byte order mark, or else its type's `charset`, or else as UTF-8. Undefined when the charset is
 * unknown, or the bytes are not text in it.
 */
export function decodeText(bytes: Buffer, mediaType = ""): string | undefined {
  const encoding = normalizeEncoding(/;\s*charset="?([^";\s]+)/i.exec(mediaType)?.[1] ?? "utf-8");
  if (!encoding) return undefined;
  const text = legacyHookDecode(bytes, encoding);
  // The decoder writes U+FFFD for what it cannot read, but a file may also hold that character.
  const unreadable = text.includes("\ufffd") && !bytes.includes("\ufffd");
  return unreadable || text.includes("\0") ? undefined : text;
}
