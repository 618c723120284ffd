import { createHash } from "node:crypto";

/** Text as a column holds it. Postgres takes neither NUL nor a lone surrogate, so these are escaped as in JSON. */
export const toColumn = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The text that `toColumn` was given. */
export const fromColumn = (column: string): string => JSON.parse(`"${column}"`);

/** Text as an index holds it, where room is short. No escaped text starts with a quote, so a hash is never taken for one. */
export function toKey(text: string): string {
  const column = toColumn(text);
  return column.length <= 256 ? column : `"${createHash("sha256").update(column).digest("hex")}`;
}
