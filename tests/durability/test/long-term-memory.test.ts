import { currentRun } from "@bradk/core";
import { startTestClock } from "@bradk/testing";
import { getStore, InMemoryStore, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { serve, serveAbove } from "./organisation.js";
import { AWKWARD, needs, STORES, test } from "./with-rig.js";

/** Serves an agent whose tasks run any function on their two stores, and returns what runs one as a caller. */
async function serveMemory(rig, place, config = {}) {
  let [work, outcome] = [];
  const graph = oneNode(async () => {
    outcome = Promise.resolve().then(() => work(currentRun().store, getStore()));
    return outcome.then(
      () => "done",
      () => "failed",
    );
  });
  const agent = await serve(rig, place, graph, config);
  const runAs = (name, given, at = agent) => {
    work = given;
    return at
      .as(name)
      .send("go")
      .then(() => outcome);
  };
  return { agent, runAs };
}

const keysOf = (items) => items.map(({ key }) => key);

describe.for(STORES)("on %s", (type) => {
  test("it answers as LangGraph's own store does", needs(type), async ({ rig, expect }) => {
    const script = async (store) => {
      for (let n = 0; n < 120; n++)
        await store.put(["cells", `site-${n % 3}`, "notes"], `k${n}`, { n, even: n % 2 === 0 });
      await store.put(["cell"], "k1", { n: 1 });
      await store.delete(["cells", "site-0", "notes"], "k0");
      const search = async (prefix, filter) => keysOf(await store.search(prefix, { filter, limit: 500 })).sort();
      return [
        (await store.get(["cells", "site-1", "notes"], "k1")).value,
        await store.get(["cells"], "k1"),
        await search(["cells"]),
        await search(["cells", "site-2"], { even: true }),
        await search([], { n: { $gt: 100, $lte: 110, $ne: 105 } }),
        await search(["cells"], { n: { $in: [1, 2] } }),
        await store.listNamespaces(),
        await store.listNamespaces({ prefix: ["cells", "*"], maxDepth: 2, offset: 1 }),
        await store.listNamespaces({ suffix: ["notes"], limit: 2 }),
      ];
    };
    const { runAs } = await serveMemory(rig, rig.place(type));
    expect(await runAs("engineer", script)).toEqual(await script(new InMemoryStore()));
  });

  test(
    "it is kept apart by caller, outlives a restart, expires, and can be erased",
    needs(type),
    async ({ rig, expect }) => {
      const clock = startTestClock();
      rig.defer(clock.stop);
      let { agent, runAs } = await serveMemory(rig, rig.place(type), { persistence: { memoryRetention: 7200 } });
      const value = { text: AWKWARD, at: new Date(5), big: 2n ** 70n };
      await runAs("engineer", (own, all) =>
        Promise.all([
          own.put(["a"], AWKWARD, value),
          own.put(["a"], "brief", {}, undefined, { ttl: 1 }),
          all.put(["a"], "shared", {}),
        ]),
      );
      await runAs("lead", (own) => own.put(["a"], "lead's", {}));
      if (type !== "memory") agent = await agent.restart();
      const seenBy = (name) =>
        runAs(name, async (own, all) => [keysOf(await own.search([])).sort(), keysOf(await all.search([]))], agent);
      expect([await seenBy("engineer"), await seenBy("stranger")]).toEqual([
        [["brief", AWKWARD], ["shared"]],
        [[], ["shared"]],
      ]);
      await clock.advance(61_000);
      expect(await runAs("engineer", (own) => own.search([]), agent)).toMatchObject([
        { namespace: ["a"], key: AWKWARD, value },
      ]);

      const erase = (name, query = "") => agent.as(name).request("DELETE", `memory${query}`);
      expect((await erase("stranger", "?caller=lead")).status).toBe(403);
      expect((await erase("ops", "?caller=engineer")).erased).toBeGreaterThan(0);
      expect([await seenBy("engineer"), await seenBy("lead")]).toEqual([
        [[], ["shared"]],
        [["lead's"], ["shared"]],
      ]);
      expect((await erase("lead")).erased).toBe(1);
      await clock.advance(7_200_000);
      expect(await seenBy("lead")).toEqual([[], []]);
    },
  );
});

test("a search ranks by the query's words, and bad input is named", async ({ rig, expect }) => {
  const { runAs } = await serveMemory(rig, { type: "memory" });
  const notes = {
    a: "Cell 7 was tilted down",
    b: "Müller prefers short answers",
    c: "cell 9 is fine",
    d: "东京的基站",
  };
  await runAs("lead", (own) => Promise.all(Object.entries(notes).map(([key, text]) => own.put(["n"], key, { text }))));
  const found = (query) => runAs("lead", async (own) => keysOf(await own.search(["n"], { query })));
  expect([await found("tilt of CELL 7"), await found("muller"), await found("基站"), await found("weather")]).toEqual([
    ["a", "c"],
    ["b"],
    ["d"],
    [],
  ]);
  await expect(runAs("lead", (own) => own.put(["n"], "x", { text: "x".repeat(300_000) }))).rejects.toThrow(
    "at most 256 KiB",
  );
  await expect(runAs("lead", (own) => own.search(["n"], { filter: { n: { $like: 1 } } }))).rejects.toThrow(
    "no operator $like",
  );
});

test("a worker keeps its supervisor's callers apart, and an operator erases one of them", async ({ rig, expect }) => {
  const { agent: worker, runAs } = await serveMemory(rig, { type: "memory" });
  const top = await serveAbove(rig, { type: "memory" }, worker);
  await runAs("engineer", (own) => own.put(["a"], "k", {}), top);
  const seenBy = (name) => runAs(name, async (own) => keysOf(await own.search([])), top);
  expect([await seenBy("engineer"), await seenBy("lead")]).toEqual([["k"], []]);
  await worker.as("ops").request("DELETE", "memory?caller=engineer");
  expect(await seenBy("engineer")).toEqual([]);
});

test("a subgraph has the agent's store, unless it has its own", async ({ rig, expect }) => {
  const { runAs } = await serveMemory(rig, { type: "memory" });
  const store = new InMemoryStore();
  const writing = (key, options) =>
    new StateGraph(MessagesAnnotation)
      .addNode("write", (_state, config) => config.store.put(["a"], key, {}))
      .addEdge(START, "write")
      .compile(options)
      .invoke({ messages: [] });
  const shared = await runAs("lead", async (_own, all) => {
    await Promise.all([writing("the agent's"), writing("its own", { store })]);
    return all.search([]);
  });
  expect([keysOf(shared), keysOf(await store.search(["a"]))]).toEqual([["the agent's"], ["its own"]]);
});
