/**
 * Text as a database column holds it. SQLite cuts at a NUL, Postgres refuses one, and UTF-8 has no lone surrogates, so
 * these are escaped as in JSON. It is part of both stores' formats.
 */
export const toColumn = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The text that `toColumn` was given. */
export const fromColumn = (column: string): string => JSON.parse(`"${column}"`);

/** The key of a conversation's row, from two columns, which never hold a line break. It is part of both formats too. */
export const conversationKey = (owner: string, contextId: string): string =>
  owner === "" ? contextId : `${owner}\n${contextId}`;
