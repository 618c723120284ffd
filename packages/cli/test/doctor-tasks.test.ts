import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TestClient } from "@bradk/testing";
import { expect, it, onTestFinished } from "vitest";
import { bradk, card, folder } from "./rig.js";

const MAIN = `
import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState, ask } from "@bradk/core";
import { z } from "zod";

const { NODE_NAME = "review", FORMERLY, COUNT } = process.env;
class Graph extends AgentGraph {
  state = AgentState.define(z.object({ query: COUNT ? z.int() : z.string(), answer: z.string().default("") }), {
    fromQuery: (query) => ({ query }),
    toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer }),
  });
  setup() {
    this.graphBuilder
      .addNode("greet", ({ query }) => (query === "early" ? ask("Name?") && {} : {}))
      .addNode(NODE_NAME, () => ({ answer: ask("Fine?") }), { metadata: { formerly: FORMERLY ? [FORMERLY] : [] } })
      .addEdge("__start__", "greet")
      .addEdge("greet", NODE_NAME);
  }
}
const { url } = await new AgentApplication({ graph: new Graph() }).run();
console.log("Serving " + url + " now");`;

/** Inside this package, where the project finds its imports. */
function project() {
  const cache = join(import.meta.dirname, "../node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const directory = mkdtempSync(join(cache, "doctor-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, "agent.json"), JSON.stringify(card));
  writeFileSync(join(directory, "main.mjs"), MAIN);
  return directory;
}

it("names each open task that new code could not carry on, beside the running agent, and changes nothing", async () => {
  const directory = project();
  const running = bradk([], { cwd: directory, env: { PORT: "0" }, script: "main.mjs" });
  const client = new TestClient((await running.prints(/Serving (\S+) now/))[1]);
  const [early, late] = [await client.send("early"), await client.send("late")];
  const before = await client.list();

  const stuckWith = async (env) => {
    const { code, stdout } = await bradk(["doctor", directory, "--tasks", "--json"], { env }).done;
    return [code, JSON.parse(stdout).findings.map(({ check, message }) => `${check}: ${message}`)];
  };
  const naming = ({ id }, words) => expect.stringMatching(new RegExp(`^task ${id} \\(input-required\\): .*${words}`));
  expect(
    await Promise.all(
      [{ NODE_NAME: "check" }, { NODE_NAME: "check", FORMERLY: "review" }, { COUNT: "1" }].map(stuckWith),
    ),
  ).toEqual([
    [1, [naming(late, '"review".*formerly'), "tasks: 1 of 2 open tasks can go on"]],
    [0, ["tasks: 2 of 2 open tasks can go on"]],
    [1, [naming(early, "query.*migrate"), naming(late, "query.*migrate"), "tasks: 0 of 2 open tasks can go on"]],
  ]);
  expect(await client.list()).toEqual(before);
  expect((await client.reply(late, "yes")).text).toBe("yes");
});

it("says so when the project's code does not start", async () => {
  const { code, stdout } = await bradk(["doctor", folder({ "main.mjs": 'throw new Error("Broken");' }), "--tasks"])
    .done;
  expect([code, stdout]).toEqual([1, expect.stringMatching(/fail +tasks: .*Broken/s)]);
});
