import { existsSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type InspectedTask, readOpenTasks, type SqlQuery } from "@bradk/core/spi";
import Libsql from "libsql";
import { cannotOpen, numbered, type Parameter } from "./database.js";
import { DIALECT, versionOf } from "./schema.js";
import { SqliteSaver } from "./sqlite-saver.js";

/** See `Store.inspect`. */
export async function* inspect<Task>(path: string): AsyncGenerator<InspectedTask<Task>> {
  if (!existsSync(path)) return;
  let db: Libsql.Database | undefined;
  try {
    const file = realpathSync(path);
    // With no log, no agent has the file and it is complete. Opened in the ordinary way, it would get a log.
    const mode = existsSync(`${file}-wal`) ? "mode=ro" : "immutable=1";
    db = new Libsql(`${pathToFileURL(file).href}?${mode}`, { timeout: 5000 });
    const version = versionOf(db, path);
    const prepare = db.prepare.bind(db);
    // The caller names the columns that it selects.
    const all = <Row>(sql: string, ...parameters: Parameter[]) => prepare(sql).all(parameters) as Row[];
    const query: SqlQuery = async (sql, values = []) => all(numbered(sql), ...values);
    if (version > 0)
      yield* readOpenTasks<Task>(query, DIALECT, version, (refuse) => new SqliteSaver({ all, run: refuse }, refuse));
  } catch (error) {
    throw cannotOpen(path, error);
  } finally {
    db?.close();
  }
}
