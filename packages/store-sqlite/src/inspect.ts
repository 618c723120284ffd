import { existsSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type InspectedTask, readOpenTasks } from "@bradk/core/spi";
import Libsql from "libsql";
import { cannotOpen } from "./database.js";
import { DIALECT, queryOn, versionOf } from "./schema.js";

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
    if (version > 0) yield* readOpenTasks<Task>(queryOn(db), DIALECT, version);
  } catch (error) {
    throw cannotOpen(path, error);
  } finally {
    db?.close();
  }
}
