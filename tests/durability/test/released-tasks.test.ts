import { cpSync, readdirSync } from "node:fs";
import { describe, expect } from "vitest";
import { fixturePath } from "../src/fixtures.js";
import { releasedGraphs } from "../src/released-graphs.js";
import { deployer } from "./deployed.js";
import { test } from "./with-rig.js";

/** For each graph: its answer, and the side effects that are still to come. */
const EXPECTED = {
  draft: ["old draft old step yes", []],
  interrupts: ["a b", []],
  subgraph: ["a b", []],
  breakpoint: ["act", ["act"]],
  ending: ["this", []],
  agent: ["Done.", ["restart"]],
  toolNode: [expect.stringContaining("refused this call of restart"), []],
  sameCall: [expect.stringMatching(/refused this call.* restart$/), ["restart"]],
  delta: ["one two a 0 255 b", []],
  halfRun: ["old first second", ["second"]],
};

describe.for(readdirSync(fixturePath("graphs")))("a task that was left open in %s", (format) => {
  async function open(rig, name, guard) {
    const effects = [];
    const outside = { log: (effect) => effects.push(effect) && effect, hold: async () => {} };
    const [graph, , replies] = releasedGraphs(outside, guard)[name];
    const place = rig.place("sqlite");
    cpSync(fixturePath(`graphs/${format}/${name}.db`), place.path);
    const client = await deployer(rig, place)(graph, name);
    return { client, effects, replies, task: (await client.list())[0] };
  }

  test.for([
    ...Object.keys(EXPECTED).map((name) => [name, "kept"]),
    ...["agent", "toolNode", "sameCall"].map((name) => [name, "gone"]),
  ])("finishes with no step repeated: %s, with its guards %s", async ([name, guards], { rig }) => {
    const { client, effects, replies, task } = await open(rig, name, guards === "gone" ? (each) => each : undefined);
    for (const reply of replies) await client.send(reply, { taskId: task.id });
    expect([(await client.waitFor(task.id, "completed", { timeoutMs: 5000 })).text, effects]).toEqual(EXPECTED[name]);
  });

  test("does not pass its breakpoint after a no", async ({ rig }) => {
    const { client, effects, task } = await open(rig, "breakpoint");
    expect([(await client.send("no", { taskId: task.id })).state, effects]).toEqual(["canceled", []]);
  });
});
