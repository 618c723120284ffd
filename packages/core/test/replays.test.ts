// With the code unchanged, a replay comes to the same question, and does what was answered.
import { setImmediate as nextTurn } from "node:timers/promises";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { StringOutputParser } from "@langchain/core/output_parsers";
import { RunnableLambda } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  interrupt,
  MessagesAnnotation,
  Send,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { createReactAgent, ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent, createMiddleware } from "langchain";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { ask, compileGraph, requireApproval, step } from "../src/index.js";

/** The text that each message of one thread comes to. Only the last may end the task, and it has to complete it. */
async function talk(graph, ...replies) {
  const runner = await compileGraph(graph);
  const results = [];
  for (const message of ["go", ...replies]) results.push(await runner.run(message, { threadId: "t" }));
  const states = results.map(({ taskStatus, error }) => error?.code ?? taskStatus);
  expect(states).toEqual([...replies.map(() => "input-required"), "completed"]);
  return results.map(({ content }) => content);
}

const said = (text) => ({ messages: [new AIMessage(String(text))] });
const builder = () => new StateGraph(MessagesAnnotation);
const plain = (work, options = {}) =>
  builder()
    .addNode("work", async (state) => said(await work(state)), options)
    .addEdge(START, "work");
const toolOf = (name, work) =>
  tool(work, { name, description: name, schema: z.object({ cell: z.string().optional() }) });
const calling = (...names) =>
  new ScriptedModel(({ messages }) => {
    const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
    return results.length > 0 ? results.join() : { toolCalls: names.map((name) => ({ name })) };
  });
const subgraph = (node, options) =>
  new StateGraph(Annotation.Root({ item: Annotation(), out: Annotation() }))
    .addNode("inner", node)
    .addEdge(START, "inner")
    .compile(options);
const failing = (name) => Promise.reject(Object.assign(new Error("Down"), { name }));

describe("a no is taken", () => {
  const read = toolOf("read", () => "ok");
  const asking = toolOf("asking", () => ask("Go?"));
  const inner = () => createAgent({ model: calling("asking"), tools: [asking] });

  test.each([
    ["after a plain tool", () => plain(async () => (await read.invoke({ cell: crypto.randomUUID() })) && ask("Go?"))],
    [
      "after a step that was aborted",
      () => plain(() => step("s", () => failing("AbortError")).catch(() => ask("Go?"))),
    ],
    ["inside a plain tool", () => plain(() => asking.invoke({}))],
    ["inside a tool of createAgent", inner],
    [
      "inside an agent that is a tool",
      () => {
        const agent = toolOf("agent", async () => (await inner().invoke({ messages: ["Hi"] })).messages.at(-1).text);
        return createReactAgent({ llm: calling("agent"), tools: [agent] });
      },
    ],
  ])("%s", async (_where, graph) => {
    expect(await talk(graph(), "no")).toEqual(["Go?", "no"]);
  });
});

test("a tool may be called with no guard, and then with one", async () => {
  const apply = toolOf("apply", ({ cell }) => cell);
  const work = async () => (await apply.invoke({ cell: "a" })) + (await requireApproval(apply).invoke({ cell: "b" }));
  expect((await talk(plain(work), "yes"))[1]).toBe("ab");
});

describe("a plain model's draft is still the same after a question", () => {
  const joined = async (stream) => {
    let text = "";
    for await (const chunk of await stream) text += chunk.text ?? chunk;
    return text;
  };

  test.each([
    ["when it was streamed", (model) => joined(model.stream("Write"))],
    ["when a chain streamed it", (model) => joined(model.pipe(new StringOutputParser()).stream("Write"))],
    [
      "when the node edited the reply",
      async (model) => {
        const reply = await model.invoke("Write");
        reply.content = `${reply.text}, signed`;
        return reply.text;
      },
    ],
    ["when a fallback wrote it", async (model, flaky) => (await flaky.withFallbacks([model]).invoke("Write")).text],
    ["when a fallback streamed it", (model, flaky) => joined(flaky.withFallbacks([model]).stream("Write"))],
  ])("%s", async (_how, write) => {
    let [drafts, tries] = [0, 0];
    const model = new ScriptedModel(() => `Draft ${++drafts}`);
    const flaky = new ScriptedModel(() => (tries++ === 0 ? JSON.parse("{") : "Another"));
    const work = async () => {
      const draft = await write(model, flaky);
      return interrupt(draft) && draft;
    };
    const [shown, sent] = await talk(plain(work), "yes");
    expect([sent, drafts]).toEqual([shown, 1]);
  });
});

test.each([
  ["have the time in their prompts", (name, run) => new ScriptedModel(() => name).invoke(`${name} at 12:0${run}`)],
  ["differ only in their models", (name) => Object.assign(new ScriptedModel(() => name), { model: name }).invoke("Hi")],
])("calls that %s keep their own replies when a replay makes them in another order", async (_how, call) => {
  let runs = 0;
  const work = async () => {
    const replies = {};
    for (const name of ++runs === 1 ? ["a", "b"] : ["b", "a"]) replies[name] = (await call(name, runs)).text;
    return ask("Go?") && replies.a + replies.b;
  };
  expect(await talk(plain(work), "yes")).toEqual(["Go?", "ab"]);
});

test("createAgent's approved calls run in the model's order, when middleware holds the first up", async () => {
  const log = [];
  const wrapToolCall = async (request, next) => {
    if (request.toolCall.name === "drain") await nextTurn();
    return next(request);
  };
  const tools = ["drain", "restart"].map((name) => requireApproval(toolOf(name, () => `${log.push(name)}`)));
  const middleware = [createMiddleware({ name: "slow", wrapToolCall })];
  await talk(createAgent({ model: calling("drain", "restart"), tools, middleware }), "yes", "yes");
  expect(log).toEqual(["drain", "restart"]);
});

test.each([
  ["ask, caught inside the task", () => task("t", () => (async () => ask("Go?"))().catch(() => "fallback"))()],
  ["interrupt, caught around the task", () => task("t", async () => interrupt("Go?"))().catch(() => "fallback")],
])("LangGraph's task() loses no %s", async (_how, work) => {
  expect(await talk(plain(work), "went")).toEqual(["Go?", "went"]);
});

test.each([ask, interrupt])("a pause starts no fallback, and no retry of a batch", async (asking) => {
  const log = [];
  const question = RunnableLambda.from((text) => log.push(text) && asking(text));
  const fallback = RunnableLambda.from(() => log.push("fallback"));
  await talk(
    plain(() => question.withFallbacks([fallback]).invoke("a")),
    "yes",
  );
  await talk(
    plain(() => question.withRetry().batch(["b"])),
    "yes",
  );
  expect(log).toEqual(["a", "a", "b", "b"]);
});

test.each([
  [
    "a subgraph",
    (work) =>
      subgraph(async () => ({ out: await work() }))
        .invoke({ item: 1 })
        .then(({ out }) => out),
  ],
  ["a task", (work) => task("t", work)()],
])("%s in a node that was retried asks once", async (_what, inside) => {
  let tries = 0;
  const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false };
  const work = async () => (await inside(async () => (tries++ === 0 ? "" : ask("Go?")))) || failing("Error");
  const graph = plain(work, { retryPolicy });
  expect(await talk(graph, "yes")).toEqual(["Go?", "yes"]);
});

test("a node's errorHandler asks once, and runs its steps once", async () => {
  const log = [];
  const errorHandler = async () => (await step("undo", () => log.push("undo"))) && said(ask("Go on?"));
  const graph = plain(() => failing("Error"), { errorHandler });
  expect([await talk(graph, "yes"), log]).toEqual([["Go on?", "yes"], ["undo"]]);
});

describe("a subgraph with checkpointer: true", () => {
  const shipping = subgraph(({ item }) => ({ out: `${item} ${interrupt(`Ship ${item}?`)}` }), { checkpointer: true });
  const ship = async ({ item }) => (await shipping.invoke({ item })).out;

  test("keeps apart the runs that Send or a ToolNode starts side by side", async () => {
    const sent = builder()
      .addNode("ship", async (item) => said(await ship(item)))
      .addNode("last", ({ messages }) => said(messages.slice(1).map(({ text }) => text)))
      .addConditionalEdges(START, () => ["a", "b"].map((item) => new Send("ship", { item })))
      .addEdge("ship", "last");
    const tools = ["a", "b"].map((item) => toolOf(item, () => ship({ item })));
    for (const graph of [sent, createReactAgent({ llm: calling("a", "b"), tools })]) {
      expect(await talk(graph, "yes", "no")).toEqual(["Ship a?", "Ship b?", "a yes,b no"]);
    }
  });

  test("loses no question to a catch around it", async () => {
    expect(
      await talk(
        plain(() => ship({ item: "a" }).catch(() => "fallback")),
        "yes",
      ),
    ).toEqual(["Ship a?", "a yes"]);
  });

  test("takes its input in a node that has paused, and not its last run's result", async () => {
    const echo = subgraph(({ item }) => ({ out: item }), { checkpointer: true });
    const again = ({ messages }) => (messages.length < 3 ? "work" : "__end__");
    const graph = plain(async () => (await echo.invoke({ item: ask("Which?") })).out).addConditionalEdges(
      "work",
      again,
    );
    expect((await talk(graph, "a", "b")).at(-1)).toBe("b");
  });
});

test("a Command.PARENT of a subgraph inside a ToolNode's tool reaches the graph", async () => {
  const handOver = subgraph(() => new Command({ graph: Command.PARENT, goto: "other" }));
  const tools = new ToolNode([toolOf("hand", () => handOver.invoke({}))], { handleToolErrors: false });
  const graph = builder()
    .addNode("plan", async () => ({ messages: [await calling("hand").invoke("Hi")] }))
    .addNode("tools", tools, { ends: ["other"] })
    .addNode("other", () => said("Handed over"))
    .addEdge(START, "plan")
    .addEdge("plan", "tools");
  expect(await talk(graph)).toEqual(["Handed over"]);
});

test("a second copy of the package shares the hooks, which do nothing outside a run", async () => {
  await compileGraph(plain(() => "Installed"));
  vi.resetModules();
  const copy = await import("../src/index.js");
  const log = [];
  const apply = copy.requireApproval(
    toolOf("apply", ({ cell }) => `${log.push(cell)}`),
    { when: ({ cell }) => cell === "b" },
  );
  const work = async () =>
    (await copy.step("a", () => apply.invoke({ cell: "a" }))) + (await apply.invoke({ cell: "b" }));
  const graph = plain(work, { metadata: { formerly: ["old"] } }).compile();
  for (const runner of [await copy.compileGraph(graph), await compileGraph(graph)]) {
    log.length = 0;
    await runner.run("go", { threadId: "t" });
    expect([(await runner.run("yes", { threadId: "t" })).content, log]).toEqual(["12", ["a", "b"]]);
  }
  const outside = createReactAgent({ llm: calling("read"), tools: [toolOf("read", () => "ok")] });
  expect((await outside.invoke({ messages: ["Hi"] })).messages.at(-1).text).toBe("ok");
});
