import { ask, fromLangGraph } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import {
  Annotation,
  entrypoint,
  getPreviousState,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  ReducedValue,
  START,
  StateGraph,
  StateSchema,
  task,
} from "@langchain/langgraph";
import { describe, expect } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { DURABLE, data, everythingIn, needs, runnerOf, serve, test, thread } from "./rig.js";

const oneNode = (schemas, node) => new StateGraph(schemas).addNode("work", node).addEdge(START, "work");
const shout = ({ topic }) => ({ report: topic.toUpperCase() });
const mapping = { input: (topic) => ({ topic }), output: ({ report }) => report };
const State = z.object({ topic: z.string().min(2), report: z.string().optional(), secret: z.string().optional() });

test.for([
  ["Annotation", Annotation.Root({ topic: Annotation, report: Annotation })],
  ["zod 4", State],
  ["zod 3", z3.object({ topic: z3.string(), report: z3.string().optional() })],
  ["StateSchema", new StateSchema(State.shape)],
])("a state of %s is served, compiled or not", async ([, state]) => {
  for (const graph of [oneNode(state, shout), oneNode(state, shout).compile()]) {
    const runner = await runnerOf(fromLangGraph(graph, mapping));
    expect(await runner.run("cells")).toMatchObject({ taskStatus: "completed", content: "CELLS" });
  }
});

describe("with an input and an output schema, and no options", () => {
  const served = (input, output, node = (state) => ({ ...shout(state), secret: "kept" })) =>
    runnerOf(fromLangGraph(oneNode({ state: State, input: State.pick(input), output: State.pick(output) }, node)));

  test("one field each way is text", async () => {
    expect((await (await served({ topic: true }, { report: true })).run("cells")).content).toBe("CELLS");
  });

  test("several are data, and a caller can neither set nor see another", async () => {
    const runner = await served({ topic: true, report: true }, { topic: true, report: true });
    const parts = data({ topic: "cells", report: "CELLS" });
    for (const message of [data({ topic: "cells" }), '{"topic":"cells"}'])
      expect(await runner.run(message)).toMatchObject({ taskStatus: "completed", content: "", parts });
    const file = { kind: "file", bytes: "AA==" };
    for (const [message, words] of [
      ["cells", "topic, report"],
      [data({ topic: "cells", secret: "mine" }), "topic, report"],
      [data({ topic: 7 }), "topic: Invalid input"],
      [[...data({ topic: "cells" }), file], "no files"],
    ])
      expect(await runner.run(message)).toMatchObject({
        taskStatus: "rejected",
        content: expect.stringContaining(words),
      });
  });

  test("a graph that wrote no output has no answer", async () => {
    const runner = await served({ topic: true }, { report: true }, () => ({}));
    expect((await runner.run("cells")).error.code).toBe("no_result");
  });
});

test.for([
  ["the graph's zod schema", State, mapping.input],
  ["its StateSchema", new StateSchema(State.shape), mapping.input],
  ["a schema in input", State, (topic) => State.parse({ topic })],
])("a message that %s refuses is rejected, naming the field", async ([, state, input]) => {
  const runner = await runnerOf(fromLangGraph(oneNode(state, shout), { ...mapping, input }));
  expect(await runner.run("x")).toMatchObject({
    taskStatus: "rejected",
    content: expect.stringContaining("(topic: Too small"),
  });
});

test.for([
  [async ({ report }) => new AIMessage(report), { taskStatus: "completed", content: "CELLS" }],
  [({ report }) => ({ report, id: 7n }), { content: "", parts: data({ report: "CELLS", id: "7" }) }],
  [() => 0, { taskStatus: "completed", parts: data(0) }],
  [() => ({ taskStatus: "rejected", content: "No." }), { taskStatus: "rejected", content: "No." }],
  [() => ({ taskStatus: "done" }), { content: expect.stringContaining("output returned an invalid result") }],
  [() => undefined, { error: { code: "no_result" } }],
])("output may return a message, data or a result (%#)", async ([output, result]) => {
  const runner = await runnerOf(fromLangGraph(oneNode(State, shout), { ...mapping, output }));
  expect(await runner.run("cells")).toMatchObject(result);
});

test("a model's tokens are live unless output makes the answer", async () => {
  const model = new ScriptedModel(() => "a draft");
  const graph = oneNode(MessagesAnnotation, async ({ messages }) => ({ messages: [await model.invoke(messages)] }));
  const tokensOf = async (options) => {
    let text = "";
    for await (const event of (await runnerOf(fromLangGraph(graph, options))).stream("hi"))
      if (event.type === "token") text += event.text;
    return text;
  };
  expect([await tokensOf(), await tokensOf({ output: () => "checked" })]).toEqual(["a draft", ""]);
});

test("a graph whose messages are its own notes takes and gives other fields", async () => {
  const input = Annotation.Root({ topic: Annotation, wanted: Annotation });
  const stateSchema = Annotation.Root({ ...MessagesAnnotation.spec, ...input.spec, found: Annotation });
  const note = new ToolMessage({ content: "Good enough.", tool_call_id: "1" });
  const graph = oneNode({ stateSchema, input }, ({ topic }) => ({ messages: [note], found: { topic } }));
  await expect(runnerOf(graph)).rejects.toThrow("fromLangGraph(graph, { input, output })");
  await expect(runnerOf(fromLangGraph(graph))).rejects.toThrow("Say what the answer is");
  const runner = await runnerOf(fromLangGraph(graph, { output: ({ found }) => found }));
  expect((await runner.run(data({ topic: "cells" }))).parts).toEqual(data({ topic: "cells" }));
  const both = await runnerOf(fromLangGraph(graph, { output: ({ found, messages }) => ({ found, messages }) }));
  expect((await both.run(data({ topic: "cells" }))).parts).toMatchObject(data({ found: { topic: "cells" } }));
});

test("each mistake says how to put it right", async () => {
  const graph = oneNode(State, shout);
  expect(() => fromLangGraph(() => graph)).toThrow("call it and await the result");
  expect(() => fromLangGraph(undefined)).toThrow("takes a StateGraph");
  expect(() => fromLangGraph(graph, { inputs: mapping.input })).toThrow('no option "inputs"');
  expect(() => fromLangGraph(graph, { output: "report" })).toThrow("output must be a function");
  await expect(runnerOf(fromLangGraph(graph))).rejects.toThrow("({ topic: query })");
  await expect(runnerOf(fromLangGraph(graph, { input: mapping.input }))).rejects.toThrow("Say what the answer is");
  await expect(runnerOf(fromLangGraph(new StateGraph(State).addNode("lost", shout)))).rejects.toThrow("not reachable");
  const needy = oneNode({ state: State, context: z.object({ tenant: z.string() }) }, shout);
  for (const [served, words] of [
    [fromLangGraph(graph, { ...mapping, input: (query) => query }), "must return the graph's input"],
    [fromLangGraph(graph, { ...mapping, input: (topik) => ({ topik }) }), 'returned "topik"'],
    [fromLangGraph(needy, mapping), "context does not fit (tenant:"],
  ]) {
    const { error, content } = await (await runnerOf(served)).run("cells");
    expect([error.code, content]).toEqual(["invalid_graph", expect.stringContaining(words)]);
  }
});

test("a context is also in configurable, where it cannot move the run to another thread", async () => {
  const graph = oneNode(State, (_state, { context, configurable: { model, thread_id } }) => ({
    report: `${context.model} ${model} ${thread_id}`,
  }));
  const context = { model: "small", thread_id: "other", checkpoint_id: "1", __pregel_checkpointer: null };
  const runner = await runnerOf(fromLangGraph(graph, { ...mapping, context }));
  expect((await runner.run("cells", thread)).content).toBe("small small t");
});

test("an entrypoint takes text or data, and its own checkpointer has what it saved", async () => {
  const checkpointer = new MemorySaver();
  const sum = entrypoint({ name: "sum", checkpointer }, (given) => {
    const total = (getPreviousState() ?? 0) + Number(given.add ?? given);
    return entrypoint.final({ value: { total }, save: total });
  });
  const own = { configurable: { thread_id: "t" } };
  await sum.invoke("1", own);
  const runner = await runnerOf(fromLangGraph(sum));
  expect((await runner.run("2", thread)).parts).toEqual(data({ total: 3 }));
  expect((await runner.run(data({ add: 4 }), thread)).parts).toEqual(data({ total: 7 }));
  expect((await runner.run("", thread)).parts).toEqual(data({ total: 7 }));
  expect(await sum.invoke("1", own)).toEqual({ total: 8 });
  expect(await runner.drawMermaid()).toContain("graph TD");
});

/** Each drafts, asks, fails while `world.isDown`, and answers with all the conversation's topics. */
const SHAPES = {
  "a graph": (draft, publish) => {
    const topics = new ReducedValue(z.array(z.string()).default([]), { reducer: (all, more) => [...all, ...more] });
    const state = new StateSchema({ topic: z.string(), topics, report: z.string() });
    const graph = new StateGraph({ state, context: z.object({ user: z.string(), key: z.string() }) })
      .addNode("draft", ({ topic }) => ({ topics: [draft(topic)] }))
      .addNode("publish", ({ topics }, { context }) => ({ report: publish(topics, ask("Where?"), context) }))
      .addEdge(START, "draft")
      .addEdge("draft", "publish");
    return [graph, mapping];
  },
  "an entrypoint": (draft, publish) => {
    const drafting = task("draft", draft);
    const graph = entrypoint("publish", async (topic, { context }) => {
      const topics = [...(getPreviousState() ?? []), await drafting(topic)];
      return entrypoint.final({ value: publish(topics, interrupt("Where?"), context), save: topics });
    });
    return [graph, {}];
  },
};

describe.for(DURABLE)("on %s", (type) => {
  test.for(Object.keys(SHAPES))(
    "%s pauses, restarts, is retried and remembers",
    needs(type),
    async (shape, { rig }) => {
      const world = { drafted: [], isDown: true };
      const [graph, options] = SHAPES[shape](
        (topic) => world.drafted.push(topic) && topic,
        (topics, where, { user }) => {
          if (world.isDown) throw new Error("The wiki is down.");
          return `${topics} to ${where} for ${user}`;
        },
      );
      const context = ({ requester }) => ({ user: requester, key: "context-only" });
      const place = rig.place(type);
      let agent = await serve(rig, place, fromLangGraph(graph, { ...options, context }), { checkpoints: true });
      const engineer = agent.as("engineer");
      const asked = await engineer.send("cells");
      expect(await everythingIn(rig, place)).not.toContain("context-only");
      agent = await agent.restart();
      const failed = await engineer.reply(asked, "wiki");
      expect(failed.state).toBe("failed");
      expect((await engineer.timeline(failed)).entries).toContainEqual(
        expect.objectContaining({ kind: "node", name: "publish", status: "failed" }),
      );
      world.isDown = false;
      const retried = await engineer.waitFor((await engineer.retry(failed)).task_id, "completed");
      expect(retried.text).toBe("cells to wiki for engineer");
      await agent.restart();
      const next = await engineer.send("sites", { contextId: asked.contextId });
      expect((await engineer.reply(next, "mail")).text).toBe("cells,sites to mail for engineer");
      expect(world.drafted).toEqual(["cells", "sites"]);
    },
  );
});

test("a field of a graph's own that is named structuredResponse is not sent", async () => {
  const state = Annotation.Root({ ...MessagesAnnotation.spec, structuredResponse: Annotation });
  const runner = await runnerOf(oneNode(state, () => ({ messages: [new AIMessage("Done.")], structuredResponse: 7 })));
  expect(await runner.run("hi")).toMatchObject({ content: "Done.", parts: undefined });
});
