import { ITEM_PAGE, type Items, type StoredItem } from "./items.js";
import type { SqlDialect, SqlQuery } from "./sql-format.js";

/** Runs a statement that writes, in a transaction of its own, and returns its rows. */
export type SqlWrite = (sql: string, values: (string | number | null)[]) => Promise<unknown[]>;

/** Long-term memory in the table `items`, which both SQL stores have. */
export class SqlItems implements Items {
  constructor(
    private readonly query: SqlQuery,
    private readonly write: SqlWrite,
    private readonly dialect: SqlDialect,
  ) {}

  async get(space: string, key: string): Promise<string | undefined> {
    const sql = "SELECT body FROM items WHERE space = $1 AND key = $2";
    return (await this.query<{ body: string }>(sql, [space, key]))[0]?.body;
  }

  async put({ space, key, owner, person, expiresAt, body }: StoredItem): Promise<void> {
    const sql = `INSERT INTO items (space, key, owner, person, expires_at, body) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (space, key) DO UPDATE SET owner = $3, person = $4, expires_at = $5, body = $6`;
    const names = [owner, person].map((name) => (name === undefined ? null : this.dialect.toKey(name)));
    await this.write(sql, [space, key, ...names, expiresAt === undefined ? null : Math.ceil(expiresAt), body]);
  }

  async delete(space: string, key: string): Promise<void> {
    await this.write("DELETE FROM items WHERE space = $1 AND key = $2", [space, key]);
  }

  scan(space: string, after: string, before: string) {
    const sql = `SELECT key, body FROM items WHERE space = $1 AND key > $2 AND key < $3 ORDER BY key LIMIT ${ITEM_PAGE}`;
    return this.query<{ key: string; body: string }>(sql, [space, after, before]);
  }

  erase(field: "owner" | "person", value: string): Promise<number> {
    return this.#deleteWhere(`${field} = $1`, this.dialect.toKey(value));
  }

  /** Removes the items and the spending that have run out. */
  async prune(): Promise<void> {
    const now = Date.now();
    await this.#deleteWhere("expires_at <= $1", now);
    const ended = "FROM spending WHERE resets_at <= $1";
    if ((await this.query(`SELECT 1 ${ended} LIMIT 1`, [now])).length > 0) await this.write(`DELETE ${ended}`, [now]);
  }

  /** In short transactions, and with none if there is nothing to delete. */
  async #deleteWhere(condition: string, value: string | number): Promise<number> {
    const some = `SELECT space, key FROM items WHERE ${condition} LIMIT ${ITEM_PAGE}`;
    const sql = `DELETE FROM items WHERE (space, key) IN (${some}) AND ${condition} RETURNING key`;
    let count = 0;
    while ((await this.query(some, [value])).length > 0) count += (await this.write(sql, [value])).length;
    return count;
  }
}
