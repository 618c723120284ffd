import { readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { storeAt } from "../src/rig/agent-spec.js";
import { silent } from "../src/rig/rig.js";
import { checkpointOf } from "./inspected.js";
import { test } from "./with-rig.js";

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
  const found = [];
  for await (const open of storeAt(place).inspect({ logger: silent }))
    found.push({ task: open.task, checkpoint: await checkpointOf(open) });
  expect(found).toMatchObject([{ task: { id, state: "input-required" }, checkpoint: expect.any(Object) }]);
  expect(files()).toEqual(before);
});
