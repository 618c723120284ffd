import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe } from "vitest";
import { storeAt } from "../src/rig/agent-spec.js";
import { silent } from "../src/rig/rig.js";
import { format1, formatOf } from "./format-1.js";
import { checkpointOf, leasesOf, putCheckpoint, taskOf, to } from "./leases.js";
import { AWKWARD, DURABLE, needs, test } from "./with-rig.js";

const inspect = (place) => storeAt(place).inspect({ logger: silent });

async function read(place) {
  const all = [];
  for await (const { checkpointer, ...open } of inspect(place)) {
    const values = (await checkpointOf({ ...open, checkpointer }))?.checkpoint.channel_values;
    all.push({ ...open, values });
  }
  return all;
}

for (const type of DURABLE) {
  describe.concurrent(`inspecting ${type}`, needs(type), () => {
    test("reads the open tasks of a store that is in use, and cannot write", async ({ rig, expect }) => {
      const place = rig.place(type);
      const store = await rig.store(place);
      await store.insert(taskOf("a", { owner: "alice" }));
      const lease = await (await leasesOf(store)).next();
      await lease.saveStep(AWKWARD, AWKWARD);
      await putCheckpoint(lease, "saved");
      const task = await lease.update(to("working"), { memory: AWKWARD });
      await store.insert(taskOf("ended", { state: "completed" }));
      await store.insert(taskOf("b", { state: "input-required" }));
      expect(await read(place)).toEqual([
        { task, steps: new Map([[AWKWARD, AWKWARD]]), memory: AWKWARD, values: { value: "saved" } },
        { task: await store.get("b"), steps: new Map() },
      ]);
      for await (const open of inspect(place)) {
        await lease.finish();
        expect(await checkpointOf(open)).toBeDefined();
        await expect(putCheckpoint(open, "no")).rejects.toThrow(/cannot/);
        break;
      }
    });

    test("reads format 1, and leaves it so", async ({ rig, expect }) => {
      const place = await format1(rig, type);
      const open = await read(place);
      expect(open.map(({ task, steps, values }) => [task.contextId, steps.size, values.query])).toEqual([
        ["waiting", 4, "waiting read_kpi apply_config"],
        ["running", 2, "running read_kpi"],
      ]);
      expect(await formatOf(rig, place)).toBe(1);
    });

    test("creates no store where there is none", async ({ rig, expect }) => {
      const place = rig.place(type);
      expect(await read(place)).toEqual([]);
      if (type === "sqlite") expect(existsSync(dirname(place.path))).toBe(false);
      else expect(await rig.sql(place, `SELECT FROM pg_namespace WHERE nspname = '${place.schema}'`)).toEqual([]);
    });
  });
}

test("inspecting a killed agent's SQLite file reads its log, and changes neither", async ({ rig, expect }) => {
  const place = rig.place("sqlite");
  const agent = await rig.spawn(place);
  const { id } = await agent.client.send("job apply_config");
  await agent.kill();
  const files = () => [
    readdirSync(dirname(place.path)),
    ...["", "-wal"].map((end) => readFileSync(place.path + end, "base64")),
  ];
  const before = files();
  expect(await read(place)).toMatchObject([{ task: { id, state: "input-required" } }]);
  expect(files()).toEqual(before);
});
