import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { inspected, OPEN_IN_FORMAT_1 } from "../../../tests/durability/test/inspected.js";
import { SqliteStore } from "../src/index.js";
import { folder, format1, leasesOf, newPath, open, sql, step, taskOf, to } from "./rig.js";

test("makes its folder and a private file, which is complete once it is closed", async () => {
  const path = newPath();
  const store = await open(path);
  await store.insert(taskOf("a"));
  await store.close();
  expect(statSync(path).mode & 0o077).toBe(0);
  const copy = join(folder(), "copy.db");
  writeFileSync(copy, readFileSync(path));
  expect(await (await open(copy)).get("a")).toEqual(taskOf("a"));
});

test("refuses a file that is in use under another name, and its user goes on", async () => {
  const path = newPath();
  const store = await open(path);
  const link = join(folder(), "link.db");
  symlinkSync(path, link);
  await expect(open(link)).rejects.toMatchObject({ code: "store_locked" });
  await store.ping();
});

test("leaves alone a file that is not its own", async () => {
  const [text, foreign] = ["notes.txt", "shop.db"].map((name) => join(folder(), name));
  writeFileSync(text, "Some notes. ".repeat(100));
  sql(foreign, "CREATE TABLE orders (id)");
  for (const path of [text, foreign]) {
    const before = readFileSync(path);
    await expect(open(path)).rejects.toThrow(`${path} is not a bradk database`);
    expect([readFileSync(path).equals(before), existsSync(`${path}-wal`)]).toEqual([true, false]);
  }
});

test("says what is wrong with a path", async () => {
  for (const path of ["", ":memory:", "libsql://127.0.0.1:1"])
    expect(() => new SqliteStore({ path })).toThrow("needs the path of a file");
  await expect(open(folder())).rejects.toThrow(/could not be opened.*Check that it is a file/);
});

test("a newer format is refused, untouched", async () => {
  const path = newPath();
  const store = await open(path);
  await store.insert(taskOf("a"));
  await store.close();
  sql(path, "PRAGMA user_version = 99");
  const tables = ["pragma_user_version", "tasks", "conversations", "sqlite_master"];
  const contents = () => tables.map((table) => sql(path, `SELECT * FROM ${table}`));
  const before = contents();
  const message = expect.stringMatching(/has format 99.*left untouched\. Upgrade/);
  await expect(open(path)).rejects.toMatchObject({ code: "store_incompatible", message });
  expect(contents()).toEqual(before);
});

test("a task's steps go when it ends, and cannot come back", async () => {
  const path = newPath();
  const store = await open(path);
  await store.insert(taskOf("a"));
  const lease = await (await leasesOf(store)).next();
  await lease.saveSteps(step("k", "v"));
  expect(sql(path, "SELECT 1 FROM steps")).toHaveLength(1);
  await store.update("a", to("canceled"));
  await expect(lease.saveSteps(step("k", "v"))).rejects.toMatchObject({ code: "lease_lost" });
  await lease.update((task) => task, step("k", "v"));
  expect(sql(path, "SELECT 1 FROM steps")).toEqual([]);
});

test("inspecting reads format 1, and leaves it so", async () => {
  const path = format1();
  expect(await inspected(new SqliteStore({ path }))).toEqual(OPEN_IN_FORMAT_1);
  expect(sql(path, "PRAGMA user_version")).toEqual([{ user_version: 1 }]);
});

test("inspecting creates no store where there is none", async () => {
  const path = newPath();
  expect(await inspected(new SqliteStore({ path }))).toEqual([]);
  expect(existsSync(dirname(path))).toBe(false);
});
