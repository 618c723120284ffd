import { ask, requireApproval, step } from "@bradk/core";
import { AIMessage } from "@langchain/core/messages";
import { interrupt, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";
import { describe, expect } from "vitest";
import { z } from "zod";
import { deployer, formerly, graphOf, logging, oneNode, outcomes } from "./deployed.js";
import { DURABLE, needs, test } from "./with-rig.js";

const said = (text) => ({ messages: [new AIMessage(text)] });
const plain = () => new StateGraph(MessagesAnnotation);

/** Graphs that ask in a node called `name`, with a side effect on each side of the question. */
const SHAPES = {
  "an AgentGraph": (name, options, work) => oneNode(work, name, options),
  "a plain graph": (name, options, work) =>
    plain()
      .addNode(name, async () => said(await work()), options)
      .addEdge(START, name),
  "a subgraph": (...args) =>
    plain()
      .addNode("outer", SHAPES["a plain graph"](...args).compile())
      .addEdge(START, "outer"),
  "a subgraph inside a node's code": (...args) => {
    const inner = SHAPES["a plain graph"](...args).compile();
    return oneNode(async () => (await inner.invoke({ messages: [] })).messages.at(-1).text);
  },
  "the node around a subgraph": (name, options, work) =>
    plain()
      .addNode(name, SHAPES["a plain graph"]("inner", {}, work).compile(), options)
      .addEdge(START, name),
  "a node that Send started": (name, options, work) =>
    plain()
      .addNode(name, async () => said(await work()), options)
      .addConditionalEdges(START, () => new Send(name, {})),
  "a source of a join": (name, options, work) =>
    plain()
      .addNode("other", () => ({}))
      .addNode(name, async () => said(await work()), options)
      .addNode("last", ({ messages }) => said(`${messages.at(-1).text}.`))
      .addEdge(START, "other")
      .addEdge(START, name)
      .addEdge(["other", name], "last"),
  "the target of a join": (name, options, work) =>
    plain()
      .addNode("a", () => ({}))
      .addNode("b", () => ({}))
      .addNode(name, async () => said(await work()), options)
      .addEdge(START, "a")
      .addEdge(START, "b")
      .addEdge(["a", "b"], name),
};

describe.for(DURABLE)("on %s", (type) => {
  for (const [shape, make] of Object.entries(SHAPES)) {
    test(`a renamed node of ${shape} keeps its task waiting, until formerly names it`, needs(type), async ({ rig }) => {
      const log = [];
      const work = async () => {
        await step("before", () => log.push("before"));
        const answers = `${interrupt("First?")} ${ask("Second?")}`;
        await step("after", () => log.push("after"));
        return answers;
      };
      const deploy = deployer(rig, rig.place(type));
      let client = await deploy(make("review", {}, work));
      const waiting = await client.reply(await client.send("go"), "a");

      client = await deploy(make("check", {}, work));
      const stuck = await client.reply(waiting, "lost");
      expect([stuck.state, stuck.question.id, stuck.metadata.error.code]).toEqual([
        "input-required",
        waiting.question.id,
        "graph_changed",
      ]);
      expect(stuck.statusText).toMatch(/"review".*formerly.*\nSecond\?$/s);

      client = await deploy(make("check", formerly("review"), work));
      const done = await client.reply(stuck, "b");
      expect([done.text, done.metadata.error, log]).toEqual([
        expect.stringMatching(shape.includes("source") ? /^a b\.$/ : /^a b$/),
        undefined,
        ["before", "after"],
      ]);
    });
  }

  test(
    "a verdict that a changed graph could not take is not on record, and a rollback asks for it again",
    needs(type),
    async ({ rig }) => {
      const log = [];
      const work = () => requireApproval(logging("apply", log)).invoke({});
      const deploy = deployer(rig, rig.place(type));
      const waiting = await (await deploy(oneNode(work, "review"))).send("go");
      const stuck = await (await deploy(oneNode(work, "check"))).reply(waiting, "yes");
      expect(outcomes(stuck)).toEqual([]);
      const done = await (await deploy(oneNode(work, "review"))).reply(stuck, "no");
      expect([done.state, outcomes(done), log]).toEqual(["completed", ["apply refused not-run"], []]);
    },
  );

  test(
    "a half-run task stays working and says why, goes on after a rollback, and can be canceled",
    needs(type),
    async ({ rig }) => {
      const log = [];
      let hangs = true;
      const work = async ({ query }) => {
        await step("first", () => log.push(query));
        return hangs ? new Promise(() => log.push("hanging")) : "Done";
      };
      const deploy = deployer(rig, rig.place(type), { limits: { maxAttempts: 2 } });
      let client = await deploy(oneNode(work, "review"));
      const [kept, dropped] = await Promise.all(
        ["kept", "dropped"].map((text) => client.send(text, { blocking: false })),
      );
      await expect.poll(() => log.length).toBe(4);
      hangs = false;
      for (const name of ["check", "inspect", "examine"]) {
        client = await deploy(oneNode(work, name));
        for (const { id } of [kept, dropped]) {
          await expect
            .poll(() => client.get(id))
            .toMatchObject({ state: "working", statusText: expect.stringContaining('"review"') });
        }
      }
      expect((await client.cancel(dropped.id)).state).toBe("canceled");
      client = await deploy(oneNode(work, "review"));
      expect([(await client.waitFor(kept.id, "completed")).text, log.length]).toEqual(["Done", 4]);
    },
  );

  const asksTwice = (fields, options, first = {}) =>
    graphOf(
      (builder) =>
        builder
          .addNode("fill", () => first)
          .addNode("one", () => ask("One?") && {})
          .addNode(
            "two",
            ({ query: _query, answer: _answer, ...rest }) => ask("Two?") && { answer: JSON.stringify(rest) },
          )
          .addEdge(START, "fill")
          .addEdge("fill", "one")
          .addEdge("one", "two"),
      fields,
      options,
    );
  const older = () =>
    asksTwice(
      { text: z.string().default(""), cell: z.object({ id: z.int() }).optional() },
      {},
      { text: "Hi", cell: { id: 1 } },
    );
  const cell = z.object({ id: z.int() }).optional();

  test("a new field has its default, at any depth", needs(type), async ({ rig }) => {
    const deploy = deployer(rig, rig.place(type));
    const waiting = await (await deploy(older())).send("go");
    const fields = {
      text: z.string().default(""),
      cell: z.object({ id: z.int(), tilt: z.int().default(4) }).optional(),
      tags: z.array(z.string()).default(["new"]),
    };
    const client = await deploy(asksTwice(fields));
    const done = await client.reply(await client.reply(waiting, "a"), "b");
    expect(JSON.parse(done.text)).toEqual({ text: "Hi", cell: { id: 1, tilt: 4 }, tags: ["new"] });
  });

  test(
    "a state of another shape waits for migrate, which runs once, and then refuses the older code",
    needs(type),
    async ({ rig }) => {
      const deploy = deployer(rig, rig.place(type));
      let task = await (await deploy(older())).send("go");
      for (const [fields, options, why] of [
        [{ draft: z.string().default(""), cell }, {}, /lost the field "text" and gained "draft"/],
        [{ text: z.array(z.string()).default([]), cell }, {}, /no longer fits.*text/],
        [{ cell }, { version: 1, migrate: () => JSON.parse("{") }, /migrate failed/],
      ]) {
        task = await (await deploy(asksTwice(fields, options))).reply(task, "a");
        expect(task).toMatchObject({ state: "input-required", statusText: expect.stringMatching(why) });
      }
      const newer = () =>
        asksTwice(
          { text: z.string().default(""), cell },
          { version: 2, migrate: (old, from) => ({ ...old, text: `${old.text} from ${from}` }) },
        );
      task = await (await deploy(newer())).reply(task, "a");
      task = await (await deploy(older())).reply(task, "b");
      expect(task.statusText).toMatch(/has version 2, and the graph knows only 0.*Two\?/s);
      expect(JSON.parse((await (await deploy(newer())).reply(task, "b")).text)).toEqual({
        text: "Hi from 0",
        cell: { id: 1 },
      });
    },
  );
});

test("a conversation's memory is migrated too", async ({ rig }) => {
  const remembering = (field, options) =>
    graphOf(
      (builder) =>
        builder
          .addNode("hear", (state) => ({ [field]: state[field] + state.query, answer: state[field] + state.query }))
          .addEdge(START, "hear"),
      { [field]: z.string().default("") },
      { updateAfterCheckpointRestore: (previous) => ({ [field]: previous[field] }), ...options },
    );
  const deploy = deployer(rig, rig.place("sqlite"));
  await (await deploy(remembering("heard"))).send("a", { contextId: "c" });
  const client = await deploy(
    remembering("all", { version: 1, migrate: ({ heard, ...rest }) => ({ ...rest, all: heard }) }),
  );
  expect((await client.send("b", { contextId: "c" })).text).toBe("ab");
  expect((await client.send("c", { contextId: "c" })).text).toBe("abc");
});

test("a breakpoint that a crash came before is still asked about", async ({ rig }) => {
  const log = [];
  const graph = (options) =>
    plain()
      .addNode("act", () => (log.push("act") === 1 ? new Promise(() => {}) : said("Done")))
      .addEdge(START, "act")
      .compile(options);
  const deploy = deployer(rig, rig.place("sqlite"));
  // The stored checkpoint is the one that a graph with the breakpoint has, just before it pauses.
  const { id } = await (await deploy(graph())).send("go", { blocking: false });
  await expect.poll(() => log.length).toBe(1);
  const client = await deploy(graph({ interruptBefore: ["act"] }));
  const waiting = await client.waitFor(id, "input-required");
  expect([log.length, (await client.reply(waiting, "yes")).text]).toEqual([1, "Done"]);
});

test("two nodes cannot claim one name", async ({ rig }) => {
  const graph = plain()
    .addNode("a", () => ({}))
    .addNode("b", () => ({}), formerly("a"))
    .addEdge(START, "a")
    .addEdge("a", "b");
  await expect(deployer(rig, rig.place("memory"))(graph)).rejects.toThrow('"b" was formerly "a"');
});
