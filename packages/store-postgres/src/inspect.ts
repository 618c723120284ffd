import { fromColumn, type InspectedTask, type StoredTask } from "@bradk/core/spi";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type { Database, Query } from "./database.js";
import { asPool } from "./lease-saver.js";
import { versionOf } from "./schema.js";

const TIMEOUT_MS = 15_000;

/** See `Store.inspect`. */
export async function* inspect<Task extends StoredTask>(db: Database): AsyncGenerator<InspectedTask<Task>> {
  const { schema } = db.options;
  const client = await db.connect(TIMEOUT_MS);
  const query: Query = async (sql, values) => (await client.query(sql, values)).rows;
  try {
    await query("SET default_transaction_read_only = on; SET idle_in_transaction_session_timeout = '1min'");
    const version = await versionOf(query, schema);
    if (!version) return;
    const checkpointer = new PostgresSaver(asPool(query), undefined, { schema });
    const conversation = version === 1 ? "context_id" : "conversation";
    const select = `SELECT body, memory FROM tasks t JOIN conversations c ON c.id = t.${conversation}
                    WHERE t.id = $1 AND NOT ended`;
    for (const { id } of await query<{ id: string }>("SELECT id FROM tasks WHERE NOT ended ORDER BY seq")) {
      // One snapshot for each task, so that its steps and checkpoints agree while it runs.
      await query("BEGIN ISOLATION LEVEL REPEATABLE READ");
      const [row] = await query<{ body: string; memory: string | null }>(select, [id]);
      const steps = await query<{ key: string; value: string }>("SELECT key, value FROM steps WHERE task_id = $1", [
        id,
      ]);
      if (row) {
        yield {
          task: JSON.parse(row.body),
          steps: new Map(steps.map(({ key, value }) => [fromColumn(key), fromColumn(value)])),
          memory: row.memory === null ? undefined : fromColumn(row.memory),
          checkpointer,
        };
      }
      await query("ROLLBACK");
    }
  } finally {
    await client.end();
  }
}
