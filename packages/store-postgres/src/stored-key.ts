import { createHash } from "node:crypto";
import { fromColumn, toColumn } from "@bradk/core/spi";

/** Text as an index holds it, where room is short. No escaped text starts with a quote, so a hash is never taken for one. */
export function toKey(text: string): string {
  const column = toColumn(text);
  return column.length <= 256 ? column : `"${createHash("sha256").update(column).digest("hex")}`;
}

/** The text that `toKey` was given, unless it was too long to keep. */
export const fromKey = (key: string): string | undefined => (key.startsWith('"') ? undefined : fromColumn(key));
