import { ask, requireApproval } from "@bradk/core";
import { Agent, agentTool, tool } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { expect } from "vitest";
import { z } from "zod";
import { oneNode } from "./deployed.js";
import { serve, serveAbove } from "./organisation.js";
import { noting, typedGraph } from "./typed-graphs.js";
import { test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const [Cell, Site] = [z.object({ cell: z.string() }), z.object({ site: z.string() })];
const call = (args, name = "call_agent") => ({ toolCalls: [{ name, args }] });
const lastText = ({ messages }) => messages.at(-1).text;
const which = tool(() => ask("Which?"), { name: "which", description: "Asks.", schema: z.object({}) });

/** Makes one tool call, and answers with its result. */
const relaying = (reply) =>
  new ScriptedModel((request) => (request.messages.at(-1).role === "tool" ? lastText(request) : reply));
const asking = (inputSchema) => new Agent({ llm: relaying(call({}, "which")), tools: [which], inputSchema });

test.for([
  ["changes", Cell, Site, { cell: "a" }],
  ["comes", undefined, Cell, { query: "a" }],
  ["goes", Cell, undefined, { cell: "a" }],
  ["becomes an object's", z.array(z.int()), z.object({ value: z.array(z.int()) }), { value: [1] }],
])(
  "a tool's call that waits in a worker goes on when the input schema %s",
  async ([, before, after, args], { rig }) => {
    const worker = await serve(rig, await rig.place("sqlite"), asking(before));
    const graph = (config) =>
      new Agent({ llm: relaying(call(args)), tools: [agentTool(config.remoteAgent("worker"))] });
    const above = await serveAbove(rig, await rig.place("sqlite"), worker, { graph });
    const asked = await above.as("engineer").send("go");
    const deployed = await worker.restart(asking(after));
    const done = await (await above.restart()).as("engineer").reply(asked, "power");
    expect(done).toMatchObject({ state: "completed", text: "power" });
    expect(await deployed.as("supervisor").list()).toMatchObject([{ state: "completed" }]);
  },
);

test("a value that was sent is not held to a later input schema", async ({ rig }) => {
  const calling = (inputSchema) =>
    oneNode(
      async (_state, config) => (await config.remoteAgent("worker", { inputSchema }).call({ cell: "a" })).content,
    );
  const worker = await serve(rig, MEMORY, asking(Cell));
  const above = await serveAbove(rig, await rig.place("sqlite"), worker, { graph: calling(Cell) });
  const asked = await above.as("engineer").send("go");
  expect((await (await above.restart(calling(Site))).as("engineer").reply(asked, "power")).text).toBe("power");
});

test("a guarded tool follows its worker's schema too", async ({ rig }) => {
  const got = [];
  const worker = await serve(rig, MEMORY, typedGraph(noting(got), { inputSchema: Cell }));
  const llm = new ScriptedModel([call({ cell: "a" }), call({ site: "a" }), "Done."]);
  const graph = (config) => new Agent({ llm, tools: [requireApproval(agentTool(config.remoteAgent("worker")))] });
  const client = (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer");
  await worker.restart(typedGraph(noting(got), { inputSchema: Site }));
  const second = await client.reply(await client.send("go"), "yes");
  expect((await client.reply(second, "yes")).text).toBe("Done.");
  expect(got).toEqual([{ site: "a" }]);
});
