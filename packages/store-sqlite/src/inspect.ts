import { existsSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { BradkError } from "@bradk/core";
import { fromColumn, type InspectedTask, type StoredTask } from "@bradk/core/spi";
import Libsql from "libsql";
import { cannotOpen, type Parameter } from "./database.js";
import { versionOf } from "./schema.js";
import { SqliteSaver } from "./sqlite-saver.js";

/** See `Store.inspect`. */
export async function* inspect<Task extends StoredTask>(path: string): AsyncGenerator<InspectedTask<Task>> {
  if (!existsSync(path)) return;
  let db: Libsql.Database | undefined;
  try {
    const file = realpathSync(path);
    // With no log, no agent has the file and it is complete. Opened in the ordinary way, it would get a log.
    const mode = existsSync(`${file}-wal`) ? "mode=ro" : "immutable=1";
    db = new Libsql(`${pathToFileURL(file).href}?${mode}`, { timeout: 5000 });
    const version = versionOf(db, path);
    if (version > 0) yield* openTasks<Task>(db, version);
  } catch (error) {
    throw cannotOpen(path, error);
  } finally {
    db?.close();
  }
}

function* openTasks<Task>(db: Libsql.Database, version: number): Generator<InspectedTask<Task>> {
  // The caller names the columns that it selects.
  const all = <Row>(sql: string, ...parameters: Parameter[]) => db.prepare(sql).all(parameters) as Row[];
  const refuse = () => {
    throw new BradkError("unsupported", "A store that is being inspected cannot be written to.");
  };
  const checkpointer = new SqliteSaver({ all, run: refuse }, refuse);
  const conversation = version === 1 ? "context_id" : "conversation";
  const select = `SELECT body, value AS memory FROM tasks LEFT JOIN memories USING (${conversation})
                  WHERE id = ? AND ended = 0`;
  for (const { id } of all<{ id: string }>("SELECT id FROM tasks WHERE ended = 0 ORDER BY +seq")) {
    // One snapshot for each task, so that its steps and checkpoints agree while it runs.
    db.exec("BEGIN");
    try {
      const [row] = all<{ body: string; memory: string | null }>(select, id);
      if (!row) continue;
      const steps = all<{ key: string; value: string }>("SELECT key, value FROM steps WHERE task_id = ?", id);
      yield {
        task: JSON.parse(row.body),
        steps: new Map(steps.map(({ key, value }) => [fromColumn(key), fromColumn(value)])),
        memory: row.memory === null ? undefined : fromColumn(row.memory),
        checkpointer,
      };
    } finally {
      db.exec("ROLLBACK");
    }
  }
}
