import { ScriptedModel } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { AgentConfig, AgentState, ask, compileGraph, isControlFlow, requireApproval, step } from "../src/index.js";
import { compile, oneNode, schema, stateOptions } from "./rig.js";

/** What each message of one thread comes to. */
async function talk(runner, ...messages) {
  const results = [];
  for (const message of messages) results.push(await runner.run(message, { threadId: "t" }));
  return results.map(({ taskStatus, content }) => `${taskStatus}: ${content}`);
}

const said = (text) => ({ messages: [new AIMessage(text)] });
const plain = (node, options) =>
  new StateGraph(MessagesAnnotation).addNode("work", node).addEdge(START, "work").compile(options);
const logged = (name, log, work = () => "ok") =>
  tool((args) => log.push(name) && work(args), { name, description: name, schema: z.object({}) });
const subgraph = (node, options) =>
  new StateGraph(Annotation.Root({ item: Annotation(), out: Annotation() }))
    .addNode("inner", node)
    .addEdge(START, "inner")
    .compile(options);

describe("a catch", () => {
  const swallowing = async (work) => {
    try {
      return await work();
    } catch {
      return "fallback";
    }
  };

  test.each([
    ["in an AgentGraph's node", () => oneNode(() => swallowing(() => ask("Go?")))],
    ["in a plain graph's node", () => compileGraph(plain(async () => said(await swallowing(() => ask("Go?")))))],
    ["inside a step", () => oneNode(() => step("s", () => swallowing(() => ask("Go?"))))],
    ["around a step that interrupts", () => oneNode(() => swallowing(() => step("s", () => interrupt("Go?"))))],
    [
      "around a subgraph",
      () => oneNode(() => swallowing(async () => (await subgraph(() => ({ out: interrupt("Go?") })).invoke({})).out)),
    ],
    [
      "that throws another error",
      () => oneNode(() => (async () => ask("Go?"))().catch(() => Promise.reject(new Error("No")))),
    ],
  ])("%s loses no question", async (_where, runner) => {
    expect(await talk(await runner(), "start", "went")).toEqual(["input-required: Go?", "completed: went"]);
  });

  test("starts no step and no tool after the question", async () => {
    const log = [];
    const runner = await oneNode(async () => {
      if ((await swallowing(() => ask("Go?"))) !== "fallback") return "asked";
      await swallowing(() => step("fallback", () => log.push("step")));
      return swallowing(() => logged("tool", log).invoke({}));
    });
    expect([await talk(runner, "start", "yes"), log]).toEqual([["input-required: Go?", "completed: asked"], []]);
  });

  test("of LangGraph's own interrupt fails the task, and names the cause", async () => {
    const [result] = await talk(await oneNode(() => swallowing(() => interrupt("Go?"))), "start");
    expect(result).toMatch(/^failed: A catch swallowed a call of interrupt\(\).*isControlFlow/);
  });

  test("can tell control flow from errors", async () => {
    const seen = [];
    const noting = (work) => (async () => work())().catch((error) => seen.push(isControlFlow(error)));
    await talk(await oneNode(() => noting(() => JSON.parse("{")).then(() => noting(() => ask("Go?")))), "start");
    expect(seen).toEqual([false, true]);
  });
});

test.each([
  ["asks", () => tool(() => ask("Go?"), { name: "t", schema: z.object({}) })],
  ["interrupts", () => tool(() => interrupt("Go?"), { name: "t", schema: z.object({}) })],
  ["needs approval", () => requireApproval(tool(() => "yes", { name: "t", schema: z.object({}) }))],
])("a tool that %s under withRetry pauses at its first attempt", async (_how, make) => {
  const failures = [];
  const retrying = make().withRetry({ stopAfterAttempt: 5, onFailedAttempt: (error) => failures.push(error) });
  const [first, second] = await talk(await oneNode(() => retrying.invoke({})), "start", "yes");
  expect([first.split(":")[0], second, failures]).toEqual(["input-required", "completed: yes", []]);
});

test("a no reaches its question past a tool and a timed-out step that run again, and inside a tool", async () => {
  const asking = tool(() => ask("Go?"), { name: "asking", schema: z.object({}) });
  const runner = await oneNode(async () => {
    await logged("read", []).invoke({});
    await step("slow", () => AbortSignal.abort().throwIfAborted()).catch(() => {});
    return asking.invoke({});
  });
  expect(await talk(runner, "start", "no")).toEqual(["input-required: Go?", "completed: no"]);
});

test("a node's attempts are counted across a pause", async () => {
  let failures = 0;
  const retryPolicy = { maxAttempts: 3, initialInterval: 1, jitter: false, logWarning: false };
  const work = () => {
    ask("Try?");
    throw new Error(`Failure ${++failures}`);
  };
  const results = await talk(await oneNode(work, { node: { retryPolicy } }), "start", "1", "2", "3");
  expect([results.map((result) => result.split(":")[0]), failures]).toEqual([
    [...Array(3).fill("input-required"), "failed"],
    3,
  ]);
});

describe("a breakpoint", () => {
  const twoNodes = (log, options) =>
    new StateGraph(MessagesAnnotation)
      .addNode("plan", () => log.push("plan") && {})
      .addNode("act", () => log.push("act") && said("done"))
      .addEdge(START, "plan")
      .addEdge("plan", "act")
      .compile(options);

  test.each([
    [{ interruptBefore: ["act"] }, "no", ["plan"]],
    [{ interruptBefore: ["act"] }, "No, don't do that", ["plan"]],
    [{ interruptAfter: ["plan"] }, "stop", ["plan"]],
    [{ interruptBefore: ["act"] }, "yes", ["plan", "act"]],
    [{ interruptAfter: ["plan"] }, "go on", ["plan", "act"]],
  ])("%j, answered %j, runs %j, in a subgraph too", async (options, answer, ran) => {
    for (const nest of [(graph) => graph, plain]) {
      const log = [];
      const [asked, ended] = await talk(await compileGraph(nest(twoNodes(log, options))), "start", answer);
      expect(asked).toMatch(/^input-required: .*breakpoint, (before act|after plan)/);
      expect([ended.split(":")[0], log]).toEqual([ran.length === 2 ? "completed" : "canceled", ran]);
    }
  });
});

test.each([
  ["interrupt", interrupt, {}],
  ["ask", ask, {}],
  ["interrupt, with a checkpointer of its own", interrupt, { checkpointer: new MemorySaver() }],
  ["ask, with no checkpointer", ask, { checkpointer: false }],
])(
  "a subgraph that is invoked for each of two items, and calls %s, asks twice and ships each once",
  async (_how, asking, options) => {
    const shipped = [];
    const ship = async ({ item }) => {
      const out = `${item} ${asking(`Ship ${item}?`)}`;
      await (options.checkpointer === false ? step("ship", () => shipped.push(item)) : shipped.push(item));
      return { out };
    };
    const graph = subgraph(ship, options);
    const runner = await oneNode(
      async () => `${(await graph.invoke({ item: "a" })).out}, ${(await graph.invoke({ item: "b" })).out}`,
    );
    expect(await talk(runner, "start", "now", "later")).toEqual([
      "input-required: Ship a?",
      "input-required: Ship b?",
      "completed: a now, b later",
    ]);
    expect(shipped).toEqual(["a", "b"]);
  },
);

describe.each(["ToolNode", "createAgent"])("under %s", (kind) => {
  function agentOf(tools) {
    const model = new ScriptedModel([{ toolCalls: tools.map(({ name }) => ({ name })) }, "Done."]);
    if (kind === "createAgent") return compileGraph(createAgent({ model, tools }));
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge(START, "model")
      .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls.length ? "tools" : "__end__"))
      .addEdge("tools", "model");
    return compileGraph(graph);
  }

  test("a call beside one that needs approval, or asks, runs once", async () => {
    const log = [];
    const asking = tool(async () => log.push(await (async () => interrupt("Name?"))()) && "ok", {
      name: "asking",
      schema: z.object({}),
    });
    const runner = await agentOf([logged("read", log), requireApproval(logged("apply", log)), asking]);
    expect((await talk(runner, "start", "yes", "yes")).at(-1)).toBe("completed: Done.");
    expect(log.toSorted()).toEqual(["apply", "read", "yes"]);
  });

  test("the question about a second call says that the first was refused", async () => {
    const log = [];
    const results = await talk(
      await agentOf(["drain", "restart"].map((name) => requireApproval(logged(name, log)))),
      "start",
      "no",
    );
    expect(results[1]).toMatch(/drain with arguments {} was refused\. Approve restart/);
  });

  test("a guarded call does not run unwarned after the one before it has failed", async () => {
    const log = [];
    const failing = logged("drain", log, () => Promise.reject(new Error("Busy")));
    const results = await talk(
      await agentOf([failing, logged("restart", log)].map((each) => requireApproval(each))),
      "start",
      "yes",
    );
    expect([results[1], log]).toEqual([
      expect.stringMatching(/^completed|drain with arguments {} failed\. Approve restart/),
      ["drain"],
    ]);
  });

  test("a tool's Command is applied, once", async () => {
    const log = [];
    const update = (_args, { toolCall }) =>
      log.push("note") &&
      new Command({ update: { messages: [{ role: "tool", content: "Noted", tool_call_id: toolCall.id }] } });
    const runner = await agentOf([
      tool(update, { name: "note", schema: z.object({}) }),
      requireApproval(logged("apply", log)),
    ]);
    expect([(await talk(runner, "start", "yes"))[1], log]).toEqual(["completed: Done.", ["note", "apply"]]);
  });
});

describe("a node that returns its whole state", () => {
  const fields = { log: z.array(z.string()).default(["start"]), total: z.number().default(1) };
  const state = AgentState.define(schema.extend(fields), {
    ...stateOptions,
    reducers: { log: (all, more) => [...all, ...more], total: (sum, more) => sum + more },
  });
  const report = ({ log, total }) => ({ answer: `${log} ${total}` });

  test.each([
    ["spread", (state) => ({ ...state, query: "other" }), "start 1"],
    ["itself", (state) => Object.assign(state, { query: "other" }), "start 1"],
    ["in a Command", (state) => new Command({ update: state }), "start 1"],
    ["with a new list", (state) => Object.assign(state, { log: ["more"] }), "start,more 1"],
    ["with the list changed in place", (state) => state.log.push("more") && state, "start,more 1"],
    ["or only a number that equals the total", () => ({ total: 1 }), "start 2"],
  ])("%s adds nothing twice", async (_how, node, answer) => {
    const wire = (builder) => builder.addNode("a", node).addNode("b", report).addEdge(START, "a").addEdge("a", "b");
    expect(await talk(await compile(wire, { state }), "go")).toEqual([`completed: ${answer}`]);
  });

  test("is not one that hands on a list which Send gave it", async () => {
    const wire = (builder) =>
      builder
        .addNode("a", ({ log }) => ({ log }))
        .addNode("b", report)
        .addConditionalEdges(START, () => new Send("a", { log: ["sent"] }))
        .addEdge("a", "b");
    expect(await talk(await compile(wire, { state }), "go")).toEqual(["completed: start,sent 1"]);
  });
});

test("a model call with callbacks of its own is billed, and held to the budget", async () => {
  const model = new ScriptedModel(() => ({ text: "Hi", usage: { inputTokens: 60, outputTokens: 0 } }));
  const callbacks = [{ handleLLMEnd() {} }];
  const work = async () => {
    await model.invoke("a", { callbacks });
    for await (const _ of await model.stream("b", { callbacks }));
    return (await model.withConfig({ callbacks: [] }).invoke("c")).text;
  };
  expect((await (await oneNode(work)).run("go")).usage.total.totalTokens).toBe(180);
  const { error, usage } = await (await oneNode(work, { settings: { limits: { maxTokens: 100 } } })).run("go");
  expect([error.code, usage.total.totalTokens]).toEqual(["budget_exceeded", 120]);
});

test("a graph's own checkpointer has each finished turn, and gives a conversation that it already had", async () => {
  const graph = plain(({ messages }) => said(`${messages.length}`), { checkpointer: new MemorySaver() });
  const thread = { configurable: { thread_id: "t" } };
  await graph.invoke({ messages: ["before bradk"] }, thread);
  const runner = await compileGraph(graph, { config: AgentConfig.from({}, { env: {} }) });
  expect(await talk(runner, "one", "two")).toEqual(["completed: 3", "completed: 5"]);
  expect((await graph.getState(thread)).values.messages.map(({ text }) => text)).toEqual([
    "before bradk",
    "1",
    "one",
    "3",
    "two",
    "5",
  ]);
  expect((await (await compileGraph(graph)).run("mine", { threadId: "t", caller: { name: "bob" } })).content).toBe("1");
});
