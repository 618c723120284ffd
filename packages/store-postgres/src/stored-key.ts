import { createHash } from "node:crypto";
import { fromColumn, type SqlDialect, toColumn } from "@bradk/core/spi";

/** Text as an index holds it, where room is short. No escaped text starts with a quote, so a hash is never taken for one. */
export function toKey(text: string): string {
  const column = toColumn(text);
  return column.length <= 256 ? column : `"${createHash("sha256").update(column).digest("hex")}`;
}

/** How the shared SQL is written for these tables. */
export const DIALECT: SqlDialect = {
  toKey,
  fromKey: (key) => (key.startsWith('"') ? undefined : fromColumn(key)),
  true: "true",
  false: "false",
  conversationIndex: "",
};
