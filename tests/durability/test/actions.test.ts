import { setTimeout as delay } from "node:timers/promises";
import { RemoteAgentError, requireApproval } from "@bradk/core";
import { Agent, agentTools } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent } from "@bradk/testing";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { describe, expect } from "vitest";
import { deployer, graphOf, logging, oneNode, outcomes } from "./deployed.js";
import { needs, STORES, test } from "./with-rig.js";

const calling = (...names) => ({ toolCalls: names.map((name) => ({ name, args: { cell: "a", query: "Fix a" } })) });
const RAN = /The approved call of apply with arguments {"cell":"a".*} ran, and succeeded/;

describe("several approved calls of one reply", () => {
  async function start(rig, drain) {
    const log = [];
    const tools = [logging("drain", log, () => drain(log)), logging("restart", log)].map((each) =>
      requireApproval(each),
    );
    const llm = new ScriptedModel([calling("drain", "restart"), "Done"]);
    const client = await deployer(rig, rig.place("memory"))(new Agent({ llm, tools }));
    return { log, llm, client, first: await client.send("go") };
  }

  test("run one at a time, in the model's order", async ({ rig }) => {
    const { log, client, first } = await start(rig, (log) => delay(50).then(() => log.push("drained")));
    const done = await client.reply(await client.reply(first, "yes"), "yes");
    expect([log, outcomes(done)]).toEqual([
      ["drain a", "drained", "restart a"],
      ["drain approved succeeded", "restart approved succeeded"],
    ]);
  });

  test("stop at the first that fails, and the model is told", async ({ rig }) => {
    const { log, llm, client, first } = await start(rig, () => Promise.reject(new Error("Busy")));
    const done = await client.reply(await client.reply(first, "yes"), "yes");
    expect([log, outcomes(done)]).toEqual([["drain a"], ["drain approved failed", "restart approved not-run"]]);
    expect(llm.requests[1].messages.at(-1).text).toMatch(/restart was not run, because .* drain before it failed/);
  });

  test("are asked about with what was refused before", async ({ rig }) => {
    const { client, first } = await start(rig, () => "");
    expect(first.statusText).toMatch(/^Approve drain/);
    expect((await client.reply(first, "no")).statusText).toMatch(
      /^drain with arguments .* was refused\. Approve restart/,
    );
  });
});

/** What the model does after the action, and what the caller does then. */
const ENDINGS = {
  "the model fails": [{ error: { status: 400 } }, (client, { id }) => client.waitFor(id, "failed")],
  "the caller cancels": [{ hang: true }, (client, { id }) => client.cancel(id)],
  "the caller cancels at a later question": [
    calling("later"),
    async (client, { id }) => (await client.waitFor(id, "input-required")) && client.cancel(id),
  ],
  "a later question expires": [calling("brief"), (client, { id }) => client.waitFor(id, "failed")],
};

function actor(afterwards, kind = "Agent") {
  const llm = new ScriptedModel([calling("apply"), afterwards, "It is applied.", "Anything else?"]);
  const tools = [
    requireApproval(logging("apply", [])),
    requireApproval(logging("later", [])),
    requireApproval(logging("brief", []), { expiresInMs: 1 }),
  ];
  return { llm, graph: kind === "Agent" ? new Agent({ llm, tools }) : createReactAgent({ llm, tools }) };
}

describe.for(STORES)("on %s, after an approved action", (type) => {
  for (const [ending, [afterwards, end]] of Object.entries(ENDINGS)) {
    test(
      `when ${ending}, the last status names it, and the next turns remember it once`,
      needs(type),
      async ({ rig }) => {
        const { llm, graph } = actor(afterwards, type === "sqlite" ? "plain" : "Agent");
        const client = await deployer(rig, rig.place(type))(graph);
        const task = await client.reply(await client.send("Fix a", { contextId: "c" }), "yes", { blocking: false });
        await expect.poll(() => llm.requests.length).toBe(2);
        const ended = await end(client, task);
        expect([ended.statusText, outcomes(ended)[0]]).toEqual([
          expect.stringMatching(RAN),
          "apply approved succeeded",
        ]);
        for (const text of ["Is it done?", "Sure?"]) {
          await client.send(text, { contextId: "c" });
          expect(llm.requests.at(-1).messages.filter(({ text }) => RAN.test(text))).toHaveLength(1);
        }
        expect(llm.requests[2].messages.map(({ text }) => text)).toEqual([
          "Fix a",
          expect.stringMatching(RAN),
          "Is it done?",
        ]);
      },
    );
  }
});

test("an action that a cancel cuts short is of unknown outcome", async ({ rig }) => {
  const log = [];
  const apply = requireApproval(logging("apply", log, () => new Promise(() => {})));
  const client = await deployer(rig, rig.place("sqlite"))(oneNode(() => apply.invoke({ cell: "a" })));
  const { id } = await client.reply(await client.send("go"), "yes", { blocking: false });
  await expect.poll(() => log.length).toBe(1);
  const canceled = await client.cancel(id);
  expect([canceled.statusText, outcomes(canceled)]).toEqual([
    expect.stringContaining("may or may not have taken effect"),
    ["apply approved unknown"],
  ]);
});

test.for(["the model fails", "the caller cancels"])(
  "two supervisors above a worker learn what ran, when %s",
  async (ending, { rig }) => {
    const [afterwards, end] = ENDINGS[ending];
    const worker = actor(afterwards);
    let client = await deployer(rig, rig.place("memory"))(worker.graph, "Worker");
    const above = (graph, name) =>
      deployer(rig, rig.place("memory"), { remoteAgents: [{ name: "below", url: client.url }] })(graph, name);
    client = await above(
      oneNode(async ({ query }, config) => (await config.remoteAgent("below").call(query)).content),
      "Middle",
    );
    const llm = new ScriptedModel([
      calling("call_middle"),
      ...(afterwards.error ? [afterwards] : []),
      "It is applied.",
    ]);
    client = await above((config) => new Agent({ llm, tools: () => agentTools(config) }), "Top");

    const task = await client.reply(await client.send("Fix a", { contextId: "c" }), "yes", { blocking: false });
    await expect.poll(() => worker.llm.requests.length).toBe(2);
    const ended = await end(client, task);
    expect([ended.statusText, outcomes(ended)]).toEqual([expect.stringMatching(RAN), ["apply approved succeeded"]]);
    if (afterwards.error) expect(llm.requests[1].messages.at(-1).text).toMatch(RAN);
    await client.send("Is it done?", { contextId: "c" });
    expect(llm.requests.at(-1).messages[1].text).toMatch(RAN);
  },
);

test("a call of a worker that is down or fails throws, with how it ended", async ({ rig }) => {
  const worker = await startMockAgent(() => [{ state: "failed", text: "No such cell" }]);
  const seen = [];
  const work = (_state, config) =>
    config
      .remoteAgent("worker")
      .call("Fix")
      .then(
        ({ content }) => content,
        (error) => seen.push(error instanceof RemoteAgentError && error.result.taskStatus) && Promise.reject(error),
      );
  const client = await deployer(rig, rig.place("memory"), {
    remoteAgents: [{ name: "worker", url: worker.url, timeout: 0.2 }],
  })(oneNode(work));
  expect(await client.send("go")).toMatchObject({ state: "failed", statusText: "Mock Agent failed: No such cell" });
  await worker.close();
  expect(await client.send("go")).toMatchObject({ state: "failed", metadata: { error: { code: "remote_error" } } });
  expect(seen).toEqual(["failed", "unreachable"]);
});

test.for(["failed", "rejected", "input-required"])(
  "a result that is %s keeps its parts",
  async (taskStatus, { rig }) => {
    const toTaskResult = () => ({ taskStatus, content: "See this", parts: [{ kind: "data", data: { cell: "a" } }] });
    const graph = graphOf(
      (builder) => builder.addNode("work", () => ({})).addEdge("__start__", "work"),
      {},
      { toTaskResult },
    );
    const client = await deployer(rig, rig.place("sqlite"))(graph);
    const { id } = await client.send("go");
    const { status } = await client.rpc("GetTask", { id });
    expect(status.message.parts).toMatchObject([{ text: "See this" }, { data: { cell: "a" } }]);
  },
);
