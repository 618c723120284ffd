import { ask, currentRun, step } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockMcpServer } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { oneNode } from "./deployed.js";
import { eventually, serve } from "./organisation.js";
import { test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const keyNow = () => currentRun().idempotencyKey;
const toolOf = (work) => tool(work, { name: "work", description: "Works.", schema: z.object({ n: z.number() }) });

test("each step and tool call has its own key, which a pause and a node's retry leave as it is", async ({
  rig,
  expect,
}) => {
  const tries = [];
  const plain = toolOf(keyNow);
  const graph = oneNode(
    async () => {
      const keys = [
        keyNow(),
        await step("a", keyNow),
        await step("a", keyNow),
        await step("b", () => step("a", keyNow)),
      ];
      keys.push(await plain.invoke({ n: 1 }), await plain.invoke({ n: 1 }), await plain.invoke({ n: 2 }));
      if (tries.push(keys) === 1) throw new Error("Try again.");
      return ask("Go?");
    },
    "work",
    { retryPolicy: { initialInterval: 1, jitter: false, logWarning: false } },
  );
  const engineer = (await serve(rig, MEMORY, graph)).as("engineer");
  await engineer.reply(await engineer.send("go"), "yes");
  await engineer.send("go");
  expect(tries.slice(1, 3)).toEqual([tries[0], tries[0]]);
  expect(new Set([...tries[0], ...tries[3]]).size).toBe(14);
});

test("a tool that is tried again after a failure has the same key", async ({ rig, expect }) => {
  const keys = [];
  const flaky = toolOf(() => (keys.push(keyNow()) === 1 ? Promise.reject(new Error("down")) : "done"));
  const graph = oneNode(() => flaky.invoke({ n: 1 }).catch(() => flaky.invoke({ n: 1 })));
  await (await serve(rig, MEMORY, graph)).as("engineer").send("go");
  expect(keys).toEqual([keys[0], keys[0]]);
});

test("an MCP call that a restart cuts short is sent again with its key", async ({ rig, expect }) => {
  const net = await startMockMcpServer({ apply: () => (net.calls.length === 1 ? new Promise(() => {}) : "applied") });
  rig.defer(() => net.close());
  const call = { toolCalls: [{ name: "apply", args: {} }] };
  const chatModel = new ScriptedModel([call, call, "Done."]);
  const graph = (config) => new Agent({ llm: chatModel, tools: () => config.listTools() });
  const before = await serve(rig, rig.place("sqlite"), graph, { mcpServers: [{ name: "net", url: net.url }] });
  const task = await before.as("engineer").start();
  await eventually(() => expect(net.calls).toHaveLength(1));
  await (await before.restart()).as("engineer").waitFor(task.id, "completed");
  const [first, again, next] = net.calls.map(({ meta }) => meta["bradk/idempotency-key"]);
  expect([again, next]).toEqual([first, expect.stringMatching(/^[\da-f]{32}$/)]);
  expect(next).not.toBe(first);
});

test("a call that middleware tries again has the same key", async ({ rig, expect }) => {
  const keys = [];
  const middleware = [{ wrapToolCall: (request, next) => next(request).then(() => next(request)) }];
  const llm = new ScriptedModel([{ toolCalls: [{ name: "work", args: { n: 1 } }] }, "Done."]);
  const graph = new Agent({ llm, middleware, tools: [toolOf(() => String(keys.push(keyNow())))] });
  await (await serve(rig, MEMORY, graph)).as("engineer").send("go");
  expect(keys).toEqual([keys[0], keys[0]]);
});
