import { existsSync, readFileSync } from "node:fs";
import { format1 } from "./format-1.js";
import { taskOf, to } from "./leases.js";
import { test } from "./with-rig.js";

const bytesOf = ({ path }) =>
  [path, `${path}-wal`]
    .filter(existsSync)
    .map((file) => readFileSync(file, "latin1"))
    .join();

test("what retention deleted is in neither SQLite's file nor its log, while the store is open", async ({
  rig,
  expect,
}) => {
  const place = rig.place("sqlite");
  const store = await rig.store(place);
  const numbers = Array.from({ length: 2000 }, (_, n) => n);
  const textOf = (n, round) =>
    `${n % 3 ? "secret" : "public"} `.repeat(1 + ((n * 7919 * round) % (n % 50 ? 90 : 3000)));
  await Promise.all(numbers.map((n) => store.insert(taskOf(`t${n}`, { text: textOf(n, 1) }))));
  const end = (n) => to("completed", { text: textOf(n, 2), updatedAt: n % 3 ? 1 : 9 });
  await Promise.all(numbers.map((n) => store.update(`t${n}`, end(n))));
  expect(bytesOf(place).includes("secret")).toBe(true);
  await store.prune({ tasksBefore: 5, conversationsBefore: 5 });
  expect([bytesOf(place).split("secret").length - 1, bytesOf(place).includes("public")]).toEqual([0, true]);
  expect(await rig.sql(place, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
  for (const n of numbers) expect((await store.get(`t${n}`))?.text).toBe(n % 3 ? undefined : textOf(n, 2));
});

test("what format 1 had deleted goes when the file is migrated", async ({ rig, expect }) => {
  const place = await format1(rig, "sqlite");
  await rig.sql(place, `INSERT INTO memories VALUES ('old', '${"secret ".repeat(50_000)}')`);
  await rig.sql(place, "DELETE FROM memories WHERE context_id = 'old'");
  expect(bytesOf(place).includes("secret")).toBe(true);
  await rig.store(place);
  expect(bytesOf(place).includes("secret")).toBe(false);
});
