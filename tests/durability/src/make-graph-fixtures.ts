// Usage: pnpm --filter durability-tests graph-fixtures NAME
// Writes fixtures/graphs/NAME/, with an open task of each released graph. Add one for a new format, and keep the old.
import { mkdirSync, rmSync } from "node:fs";
import { AgentApplication } from "@bradk/a2a-server";
import { TestClient } from "@bradk/testing";
import { DECADE, fixturePath } from "./fixtures.js";
import { releasedGraphs } from "./released-graphs.js";

const folder = fixturePath(`graphs/${process.argv[2] ?? ""}`);
mkdirSync(folder); // fails for a name that is taken
let reached = () => {};
const hold = () => new Promise<void>(() => reached());

for (const [name, [graph, replies]] of Object.entries(releasedGraphs({ log: (effect) => `old ${effect}`, hold }))) {
  const url = `${folder}/${name}.db`;
  const config = { persistence: { type: "sqlite", url }, limits: { questionTimeout: DECADE, shutdownTimeout: 0 } };
  const app = await new AgentApplication({ graph, config, card: { name, description: name }, env: {} }).listen({
    port: 0,
  });
  const client = new TestClient(app.url);
  const held = new Promise<void>((resolve) => {
    reached = resolve;
  });
  const task = await client.send("start", { blocking: name !== "halfRun" });
  if (name === "halfRun") await held;
  for (const reply of replies) await client.send(reply, { taskId: task.id });
  await app.close();
  rmSync(`${url}-lock`, { force: true });
}
