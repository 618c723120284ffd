import { createHash, randomBytes } from "node:crypto";
import { AgentApplication } from "@bradk/a2a-server";
import { ask, currentRun, step } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, TestClient } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Annotation, END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe } from "vitest";
import { z } from "zod";
import { storeAt } from "../src/rig/agent-spec.js";
import { oneNode } from "./deployed.js";
import { DURABLE, needs, STORES, test } from "./with-rig.js";

const noise = (chars) => randomBytes((chars * 3) / 4).toString("base64");
const hashOf = (value) => createHash("sha256").update(JSON.stringify(value)).digest("hex");
const FOR_EVER = { tasksBefore: Date.UTC(9000, 0), conversationsBefore: Date.UTC(9000, 0) };

/** Serves a graph, and counts the characters that its store is given and those of the pieces that it is asked for. */
async function serve(rig, place, graph, config = {}) {
  const store = storeAt(place);
  const count = { written: 0, read: 0 };
  const flat = (_key, value) => (value instanceof Map ? [...value] : value);
  const counted = (target, method) => {
    const write = target[method].bind(target);
    target[method] = async (...args) => {
      const task = await write(...args);
      count.written += JSON.stringify([args, task], flat).length;
      return task;
    };
  };
  for (const method of ["insert", "update"]) counted(store, method);
  const [work, pieces] = [store.work.bind(store), store.pieces.bind(store)];
  store.work = (handler, options) =>
    work((lease) => {
      for (const method of ["saveSteps", "update"]) counted(lease, method);
      return handler(lease);
    }, options);
  store.pieces = async (hashes) => {
    const found = await pieces(hashes);
    count.read += [...found.values()].join("").length;
    return found;
  };
  const settings = { checkpoints: true, ...config, limits: { maxSteps: 1000, shutdownTimeout: 0, ...config.limits } };
  const options = { graph, store, config: settings, card: { name: "A", description: "A" } };
  const app = await new AgentApplication({ ...options, env: { LOG_LEVEL: "silent" } }).listen({ port: 0 });
  rig.defer(() => app.close());
  const during = async (work) => {
    Object.assign(count, { written: 0, read: 0 });
    return { result: await work(), ...count };
  };
  return { store, during, client: new TestClient(app.url), close: () => app.close() };
}

/** After retention, which on Postgres passes over a conversation whose lease is just ending. */
async function storedChars(rig, place, store, cutoffs = { tasksBefore: 0, conversationsBefore: 0 }) {
  await store.prune(cutoffs);
  const all = "SELECT value FROM pieces UNION ALL SELECT value FROM steps UNION ALL SELECT body FROM tasks";
  return Number((await rig.sql(place, `SELECT coalesce(sum(length(value)), 0) AS n FROM (${all}) AS texts`))[0].n);
}

/** Loops as often as the message's first word says, asks, and then answers with the hash of `value`. */
function loop(next, seen = []) {
  const State = Annotation.Root({ ...MessagesAnnotation.spec, value: Annotation(), n: Annotation() });
  const isDone = ({ messages, n }) => n >= Number.parseInt(messages.at(-1).text, 10);
  return new StateGraph(State)
    .addNode("add", async ({ value, n = 0 }) => ({ value: await next(value, n), n: n + 1 }))
    .addNode("end", ({ value }) => {
      seen.push(hashOf(value));
      ask("Done?");
      return { messages: [new AIMessage(hashOf(value))] };
    })
    .addEdge(START, "add")
    .addConditionalEdges("add", (state) => (isDone(state) ? "end" : "add"))
    .addEdge("end", END);
}

const small = () => Array.from({ length: 100 }, () => noise(200));
const GROWING = {
  "a list of long texts": (list = []) => [...list, noise(20_000)],
  "a list of many short texts": (list = []) => [...list, ...small()],
  "a list that grows at its start": (list = []) => [...small(), ...list],
  "a string": (text = "") => text + noise(20_000),
  "an object": (object, n) => ({ deep: { ...object?.deep, [`key${n}`]: small() } }),
};

describe.concurrent.for(DURABLE)("growth: %s", (type) => {
  test.for(Object.keys(GROWING))("a step writes what it adds to %s", needs(type), async (name, { rig, expect }) => {
    const [place, seen] = [rig.place(type), []];
    const first = await serve(rig, place, loop(GROWING[name], seen));
    const { result: task, written } = await first.during(() => first.client.send("30"));
    // Writing all of it at each step would take 15 times as much.
    expect(written / (30 * 20_000)).toBeLessThan(name === "a string" ? 8 : 2.5);
    expect((await storedChars(rig, place, first.store)) / (30 * 20_000)).toBeLessThan(1.1);
    await first.close();
    const { client } = await serve(rig, place, loop(GROWING[name]));
    expect((await client.reply(task, "yes")).text).toBe(seen[0]);
  });

  test.for(["root", "subgraph"])(
    "a loop in the %s drops what it has replaced",
    needs(type),
    async (where, { rig, expect }) => {
      const place = rig.place(type);
      const inner = new StateGraph(Annotation.Root({ own: Annotation() }))
        .addNode("work", () => ({ own: noise(100_000) }))
        .addEdge(START, "work")
        .compile();
      const graph = loop(async () => (await inner.invoke({})).own);
      const outer = new StateGraph(MessagesAnnotation).addNode("loop", graph.compile()).addEdge(START, "loop");
      const { client, store } = await serve(rig, place, where === "root" ? graph : outer);
      expect((await client.send("20")).state).toBe("input-required");
      // One value, and the timeline of forty nodes.
      expect(await storedChars(rig, place, store)).toBeLessThan(120_000);
    },
  );

  test(
    "a state that cannot be stored fails its task, and no node runs after it",
    needs(type),
    async ({ rig, expect }) => {
      const seen = [];
      const { client } = await serve(
        rig,
        rig.place(type),
        loop(() => ({ socket: new AbortController() }), seen),
      );
      expect([(await client.send("1")).metadata.error, seen]).toEqual([{ code: "invalid_state" }, []]);
    },
  );

  test("an Agent's tool call writes what it adds", needs(type), async ({ rig, expect }) => {
    const read = tool(() => noise(2000), { name: "read", description: "Reads.", schema: z.object({}) });
    const script = ({ messages }) =>
      messages.length > 2 * Number(messages.find(({ role }) => role === "user").text)
        ? "Done."
        : { toolCalls: [{ name: "read" }] };
    const agent = new Agent({ llm: new ScriptedModel(script), tools: [read], config: { maxToolCalls: 200 } });
    const { client, during } = await serve(rig, rig.place(type), agent);
    const [ten, hundred] = [await during(() => client.send("10")), await during(() => client.send("100"))];
    expect(hundred.result.metadata.tool_calls_total).toBe(100);
    expect(hundred.written / ten.written).toBeLessThan(11);
  });

  test("a turn writes what it adds, and loads nothing large again", needs(type), async ({ rig, expect }) => {
    const place = rig.place(type);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("reply", ({ messages }) => {
        const size = Number(messages.at(-1).text);
        const additional_kwargs = size ? { image: noise(size), notes: small() } : {};
        const before = hashOf(messages.slice(0, 20).map((message) => message.additional_kwargs));
        return { messages: [new AIMessage({ content: before, additional_kwargs })] };
      })
      .addEdge(START, "reply");
    const first = await serve(rig, place, graph);
    for (let turn = 0; turn < 10; turn++) await first.client.send("200000", { contextId: "c" });
    const hi = await first.during(() => first.client.send("hi", { contextId: "c" }));
    expect([hi.written < 60_000, hi.read < 300_000]).toEqual([true, true]);
    await first.close();

    const second = await serve(rig, place, graph);
    const again = await second.during(() => second.client.send("hi", { contextId: "c" }));
    expect([again.result.text, again.written < 60_000]).toEqual([hi.result.text, true]);
    await expect.poll(() => storedChars(rig, place, second.store, FOR_EVER)).toBe(0);
  });

  test("a file is stored once, until its last task or conversation goes", needs(type), async ({ rig, expect }) => {
    const [place, file] = [rig.place(type), noise(1_000_000)];
    const graph = loop(() => step("copy", () => file));
    const { client, store, during } = await serve(rig, place, graph);
    const send = (contextId) =>
      client.send(
        [
          { kind: "text", text: "20" },
          { kind: "data", data: { file } },
        ],
        { contextId },
      );
    const tasks = [await send("a"), await send("b")];
    expect((await storedChars(rig, place, store)) / file.length).toBeLessThan(1.3);
    expect((await during(() => client.rpc("GetTask", { id: tasks[0].id, historyLength: 0 }))).read).toBe(0);
    for (const task of tasks) expect((await client.reply(task, "yes")).text).toBe(hashOf(file));
    await store.prune({ ...FOR_EVER, conversationsBefore: 0 });
    expect((await storedChars(rig, place, store)) / file.length).toBeGreaterThanOrEqual(1);
    await expect.poll(() => storedChars(rig, place, store, FOR_EVER)).toBe(0);
  });
});

describe.concurrent.for(STORES)("large content: %s", (type) => {
  const textsOf = ({ history = [] }) => history.map(({ parts }) => parts[0].text);

  test("a long message, question, reply and answer come back whole", needs(type), async ({ rig, expect }) => {
    const [message, question, reply] = [1, 2, 3].map(() => `\ue000\0\ud800${noise(100_000)}`);
    const graph = oneNode(({ query }) => `${query}${ask(question)}${currentRun().input.parts[0].text}`);
    const { client } = await serve(rig, rig.place(type), graph);
    const asked = await client.send(message);
    expect([asked.question.text, (await client.get(asked.id)).question.text]).toEqual([question, question]);
    expect((await client.reply(asked, reply)).text).toBe(message + reply + message);
    const got = await client.get(asked.id);
    expect([got.text, textsOf(got.raw)]).toEqual([message + reply + message, [message, question, reply]]);
  });

  test("a sweep that ends a large task loads none of it", needs(type), async ({ rig, expect }) => {
    const graph = oneNode(({ query }) => ask(query));
    const { client, store, during } = await serve(rig, rig.place(type), graph, { limits: { questionTimeout: 1 } });
    const { id } = await client.send(noise(1_000_000));
    const ended = () => expect.poll(async () => (await store.get(id)).state, { timeout: 30_000 }).toBe("failed");
    expect((await during(ended)).read).toBe(0);
    expect(JSON.stringify(await store.get(id)).length).toBeLessThan(5000);
  });

  test("a list loads at most a page, and only what it shows", needs(type), async ({ rig, expect }) => {
    const graph = oneNode(() => "Done.");
    const { client, during } = await serve(rig, rig.place(type), graph, { checkpoints: false });
    const sizes = [1_500_000, 1_500_000, 1_500_000, 5_000_000, 100];
    for (const size of sizes) await client.send(noise(size), { historyLength: 0 });
    const pages = async (params) => {
      const all = [];
      for (let page = { nextPageToken: undefined }; page.nextPageToken !== ""; ) {
        page = { nextPageToken: "", ...(await client.rpc("ListTasks", { ...params, pageToken: page.nextPageToken })) };
        all.push(page.tasks.map((task) => textsOf(task).join("").length));
      }
      return all;
    };
    expect(await during(() => pages({ historyLength: 0 }))).toMatchObject({ result: [[0, 0, 0, 0, 0]], read: 0 });
    expect(await pages({})).toEqual([[100, 0, 1_500_000, 1_500_000], [1_500_000]]);
    expect(await pages({ historyLength: 1 })).toEqual([[100], [5_000_000], [1_500_000, 1_500_000], [1_500_000]]);
  });
});
