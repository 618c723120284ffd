import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import Libsql from "libsql";
import { onTestFinished } from "vitest";
import { fixturePath } from "../../../tests/durability/src/fixtures.js";
import { silent } from "../../core/src/store-contract/fixtures.js";
import { SqliteStore } from "../src/index.js";

export { leasesOf, step, taskOf, to } from "../../core/src/store-contract/fixtures.js";

/** A folder, until the test ends. */
export function folder() {
  const path = mkdtempSync(join(tmpdir(), "bradk-sqlite-"));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

/** The path of a database in a folder that does not exist yet. */
export const newPath = () => join(folder(), "data", "agent.db");

/** A copy of format 1's fixture. */
export function format1() {
  const path = newPath();
  mkdirSync(dirname(path));
  cpSync(fixturePath("format-1.db"), path);
  return path;
}

/** A store that is open until the test ends. */
export async function open(path) {
  const store = new SqliteStore({ path });
  await store.open({ logger: silent });
  onTestFinished(() => store.close());
  return store;
}

/** Runs a statement behind the store's back. */
export function sql(path, statement) {
  const db = new Libsql(path);
  const rows = db.prepare(statement).all();
  db.close();
  return rows;
}
