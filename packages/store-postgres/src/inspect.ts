import { type InspectedTask, readOpenTasks } from "@bradk/core/spi";
import { Database, type DatabaseOptions, type Query } from "./database.js";
import { versionOf } from "./schema.js";
import { DIALECT } from "./stored-key.js";

const TIMEOUT_MS = 15_000;

/** See `Store.inspect`. */
export async function* inspect<Task>(options: DatabaseOptions): AsyncGenerator<InspectedTask<Task>> {
  // Its pool is never used, and so holds nothing to close.
  const client = await new Database(options).connect(TIMEOUT_MS);
  const query: Query = async (sql, values) => (await client.query(sql, values)).rows;
  try {
    await query(`SET default_transaction_read_only = on; SET default_transaction_isolation = 'repeatable read';
                 SET idle_in_transaction_session_timeout = '1min'`);
    const version = await versionOf(query, options.schema);
    if (version) yield* readOpenTasks<Task>(query, DIALECT, version);
  } finally {
    await client.end();
  }
}
