import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { format1, newPath, open, sql, taskOf, to } from "./rig.js";

const bytesOf = (path) =>
  [path, `${path}-wal`]
    .filter(existsSync)
    .map((file) => readFileSync(file, "latin1"))
    .join();

test("what retention deleted is in neither SQLite's file nor its log, while the store is open", async () => {
  const path = newPath();
  const store = await open(path);
  const numbers = Array.from({ length: 2000 }, (_, n) => n);
  const textOf = (n, round) =>
    `${n % 3 ? "secret" : "public"} `.repeat(1 + ((n * 7919 * round) % (n % 50 ? 90 : 3000)));
  await Promise.all(numbers.map((n) => store.insert(taskOf(`t${n}`, { text: textOf(n, 1) }))));
  const end = (n) => to("completed", { text: textOf(n, 2), updatedAt: n % 3 ? 1 : 9 });
  await Promise.all(numbers.map((n) => store.update(`t${n}`, end(n))));
  expect(bytesOf(path).includes("secret")).toBe(true);
  await store.prune({ tasksBefore: 5, conversationsBefore: 5 });
  expect([bytesOf(path).split("secret").length - 1, bytesOf(path).includes("public")]).toEqual([0, true]);
  expect(sql(path, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
  for (const n of numbers) expect((await store.get(`t${n}`))?.text).toBe(n % 3 ? undefined : textOf(n, 2));
});

test("what format 1 had deleted goes when the file is migrated", async () => {
  const path = format1();
  sql(path, `INSERT INTO memories VALUES ('old', '${"secret ".repeat(50_000)}')`);
  sql(path, "DELETE FROM memories WHERE context_id = 'old'");
  expect(bytesOf(path).includes("secret")).toBe(true);
  await open(path);
  expect(bytesOf(path).includes("secret")).toBe(false);
});
