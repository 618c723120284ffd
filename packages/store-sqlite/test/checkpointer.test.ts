import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { afterAll } from "vitest";
import { Database } from "../src/database.js";
import { SqliteSaver } from "../src/sqlite-saver.js";

const folder = mkdtempSync(join(tmpdir(), "bradk-saver-"));
const databases = new Map<SqliteSaver, Database>();
afterAll(() => rmSync(folder, { recursive: true }));

const initializer = {
  checkpointerName: "@bradk/store-sqlite",
  createCheckpointer() {
    const db = new Database(join(folder, `${databases.size}.db`));
    const saver = new SqliteSaver(db, (work) => db.write(work));
    databases.set(saver, db);
    return saver;
  },
  destroyCheckpointer: (saver: SqliteSaver) => databases.get(saver)?.close(),
};

validate(initializer);
deltaChannelHistoryTests(initializer);
