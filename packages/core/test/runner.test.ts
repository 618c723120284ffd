import { setTimeout as delay } from "node:timers/promises";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  END,
  MemorySaver,
  MessagesAnnotation,
  MessagesDeltaValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { createAgent } from "langchain";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { AgentConfig, AgentGraph, AgentState, BradkError, compileGraph, currentRun, step } from "../src/index.js";
import { engineOf } from "../src/runtime.js";
import { collect, compile, jobOf, oneNode, schema, stateOptions } from "./rig.js";

const remembering = () => ({ config: AgentConfig.from({ checkpoints: true }) });

describe("a run", () => {
  test("yields its steps and then one result, which is the last state and not an earlier completed one", async () => {
    const runner = await compile((builder) =>
      builder
        .addNode("draft", () => ({ answer: "a draft" }))
        .addNode("translate", ({ answer }) => ({ answer: answer.toUpperCase() }))
        .addEdge(START, "draft")
        .addEdge("draft", "translate")
        .addEdge("translate", END),
    );
    const events = await collect(runner.stream("go"));
    expect(events.filter((event) => event.type === "status")).toEqual([{ type: "status", text: "Thinking…" }]);
    expect(events.filter((event) => event.type === "node").map(({ name, phase }) => `${phase} ${name}`)).toEqual([
      "start draft",
      "end draft",
      "start translate",
      "end translate",
    ]);
    expect(events.filter((event) => event.type === "result")).toEqual([events.at(-1)]);
    expect(events.at(-1).result).toMatchObject({ taskStatus: "completed", content: "A DRAFT" });
    expect(await runner.drawMermaid()).toContain("draft --> translate");
  });

  test("shows a state's status before that of the node that follows it", async () => {
    const runner = await oneNode(() => {
      currentRun().status("At work");
      return "done";
    });
    const statuses = [];
    const onEvent = (event) => event.type === "status" && statuses.push(event.text);
    await engineOf(runner).execute({ ...jobOf(["go"]), onEvent });
    expect(statuses).toEqual(["Thinking…", "At work"]);
  });

  test("fails at once, and stops its node, when toTaskResult throws on the way", async () => {
    let signal;
    const toTaskResult = (state) => {
      if (state.answer) throw new Error("No such state.");
      return stateOptions.toTaskResult(state);
    };
    const endless = () => {
      signal = currentRun().signal;
      return new Promise(() => {});
    };
    const runner = await compile(
      (builder) =>
        builder
          .addNode("draft", () => ({ answer: "a draft" }))
          .addNode("endless", endless)
          .addEdge(START, "draft")
          .addEdge("draft", "endless"),
      { state: AgentState.define(schema, { ...stateOptions, toTaskResult }) },
    );
    const { result } = (await collect(runner.stream("go"))).at(-1);
    expect(result).toMatchObject({ taskStatus: "failed", error: { code: "internal" } });
    // The node may not have started at all.
    expect(signal?.aborted ?? true).toBe(true);
  });

  test.each([
    ["ends on working", () => "", "no_result"],
    ["ends in a state that breaks its schema", () => 5, "invalid_state"],
    ["records a function", () => step("count", () => String).then(String), "invalid_state"],
    ["throws", () => Promise.reject(new Error("secret")), "internal"],
  ])("that %s fails with a code", async (_name, answer, code) => {
    const result = await (await oneNode(answer)).run("go");
    expect(result).toMatchObject({ taskStatus: "failed", error: { code } });
    expect(result.content).not.toContain("secret");
  });

  test("that goes round for ever stops at max-steps", async () => {
    const wire = (builder) =>
      builder
        .addNode("again", () => ({}))
        .addEdge(START, "again")
        .addEdge("again", "again");
    expect((await (await compile(wire, { settings: { limits: { max_steps: 5 } } })).run("go")).error.code).toBe(
      "step_limit",
    );
  });

  test("is billed exactly its own calls, with 200 at once", async () => {
    const model = new ScriptedModel(({ messages }) => ({
      text: "ok",
      delayMs: 20,
      usage: { inputTokens: Number(messages[0].text), outputTokens: 1 },
    }));
    const runner = await oneNode(
      async ({ query }) => (await Promise.all([model.invoke(query), model.invoke(query)]))[0].text,
    );
    const results = await Promise.all(Array.from({ length: 200 }, (_, n) => runner.run(String(n))));
    expect(results.map(({ usage }) => usage.total.totalTokens)).toEqual(results.map((_, n) => 2 * (n + 1)));
    expect(results[0].usage.total.inferenceTime).toBeGreaterThan(0.02);
  });

  test("is cancelled in the middle of a model call, and starts nothing afterwards", async () => {
    const model = new ScriptedModel([{ hang: true }, "never"]);
    const cancel = new AbortController();
    const runner = await oneNode(async () => (await model.invoke("a").catch(() => model.invoke("b"))).text);
    const result = runner.run("go", { signal: cancel.signal });
    await expect.poll(() => model.requests.length).toBe(1);
    cancel.abort();
    expect((await result).taskStatus).toBe("canceled");
    expect(model.requests.map((request) => request.signal.aborted)).toEqual([true]);
  });

  test("is cancelled by leaving its stream, and even if a node ignores the signal", async () => {
    let signal;
    const runner = await oneNode(() => {
      signal = currentRun().signal;
      currentRun().status("Stuck.");
      return new Promise(() => {});
    });
    for await (const event of runner.stream("go")) if (event.text === "Stuck.") break;
    expect(signal.aborted).toBe(true);
    expect((await runner.run("go", { signal: AbortSignal.timeout(50) })).taskStatus).toBe("canceled");
  });

  test("streams tokens only from the node that writes the answer", async () => {
    const say = (text) => () => {
      const writer = currentRun().openAnswer();
      writer?.write(text);
      writer?.close();
      return { answer: text };
    };
    const runner = await compile((builder) =>
      builder
        .addNode("draft", say("draft"), { answer: ({ query }) => query === "plain" })
        .addNode("translate", say("translation"))
        .addEdge(START, "draft")
        .addConditionalEdges("draft", ({ query }) => (query === "plain" ? END : "translate")),
    );
    const tokens = async (query) =>
      (await collect(runner.stream(query))).flatMap((event) => (event.type === "token" ? [event.text] : []));
    expect(await tokens("plain")).toEqual(["draft"]);
    expect(await tokens("French")).toEqual(["translation"]);
  });
});

describe("turns", () => {
  const state = AgentState.define(schema.extend({ log: z.array(z.string()).default(["start"]) }), {
    ...stateOptions,
    updateAfterCheckpointRestore: ({ log }) => ({ log }),
    reducers: { log: (current, update) => [...current, ...update] },
  });
  const wire = (builder) =>
    builder
      .addNode("left", async ({ query }) => ({ log: [await delay(5, `L${query}`)] }))
      .addNode("right", ({ query }) => ({ log: [`R${query}`] }))
      .addNode("join", ({ log, answer }) => ({ answer: `${answer}${log.join(" ")}` }))
      .addEdge(START, "left")
      .addEdge(START, "right")
      .addEdge(["left", "right"], "join");

  test("carry over only what is asked for, once, and run in order", async () => {
    const runner = await compile(wire, { state, settings: { checkpoints: true } });
    const results = await Promise.all(["1", "2"].map((query) => runner.run(query, { threadId: "t" })));
    expect(results.map(({ content }) => content)).toEqual(["start L1 R1", "start L1 R1 L2 R2"]);
    expect((await runner.run("3", { threadId: "other" })).content).toBe("start L3 R3");
  });

  test("stand alone with checkpoints off", async () => {
    const runner = await compile(wire, { state });
    await runner.run("1", { threadId: "t" });
    expect((await runner.run("2", { threadId: "t" })).content).toBe("start L2 R2");
  });
});

describe("a plain LangGraph graph", () => {
  const counting = (state) =>
    new StateGraph(state)
      .addNode("chat", ({ messages, turns = 0 }, config) => ({
        turns: turns + 1,
        messages: [new AIMessage(`${messages.length} ${turns} ${config.configurable.thread_id}`)],
      }))
      .addEdge(START, "chat");
  const annotated = Annotation.Root({ ...MessagesAnnotation.spec, turns: Annotation() });

  test.each([
    ["compiled", () => compileGraph(counting(annotated).compile(), remembering())],
    ["not compiled", () => compileGraph(counting(annotated), remembering())],
    ["made by a function", () => compileGraph(() => counting(annotated), remembering())],
    [
      "with a checkpointer of its own",
      () => compileGraph(counting(annotated).compile({ checkpointer: new MemorySaver() })),
    ],
    [
      "with a delta channel",
      () =>
        compileGraph(
          counting(new StateSchema({ messages: MessagesDeltaValue, turns: z.number().default(0) })),
          remembering(),
        ),
    ],
  ])("%s keeps its whole state between turns", async (_name, make) => {
    const runner = await make();
    const answers = [];
    for (const query of "abc") answers.push((await runner.run(query, { threadId: "t" })).content);
    expect(answers).toEqual(["1 0 t", "3 1 t", "5 2 t"]);
  });

  test.each([
    ["createReactAgent", (llm, tools) => createReactAgent({ llm, tools })],
    ["createAgent", (model, tools) => createAgent({ model, tools })],
  ])("from %s streams its answer, and not the tokens of a model inside a tool", async (_name, make) => {
    const inner = new ScriptedModel(["inner words"]);
    const consult = tool(async () => (await inner.invoke("?")).text, {
      name: "consult",
      description: "",
      schema: z.object({}),
    });
    const llm = new ScriptedModel([{ toolCalls: [{ name: "consult" }] }, "the answer"]);
    const events = await collect((await compileGraph(make(llm, [consult]))).stream("go"));
    expect(events.flatMap((event) => (event.type === "token" ? [event.text] : [])).join("")).toBe("the answer");
    expect(events).toContainEqual({ type: "status", text: "Calling consult…" });
    expect(events.at(-1).result).toMatchObject({ content: "the answer", usage: { toolCalls: 1 } });
  });
});

describe("a mistake in a graph is named", () => {
  class Early extends AgentGraph<object> {
    readonly state = AgentState.define(schema, stateOptions);
    add = () => this.graphBuilder;
    setup() {}
  }
  test.each([
    [
      "an edge to nowhere",
      () => compile((builder) => builder.addNode("a", () => {}).addEdge(START, "b")),
      /not valid.*\bb\b|not valid.*`a`/,
    ],
    [
      "no messages channel",
      () =>
        compileGraph(new StateGraph(Annotation.Root({ n: Annotation() })).addNode("a", () => ({})).addEdge(START, "a")),
      /"messages" channel/,
    ],
    ["a class for an instance", () => compileGraph(Early), /new Early\(\)/],
    ["graphBuilder outside setup", async () => new Early().add(), /only in setup/],
    ["a state that is no zod object", async () => AgentState.define({}, stateOptions), /zod 4 object/],
  ])("%s", async (_name, make, message) => {
    const error = await make().catch((thrown) => thrown);
    expect(BradkError.is(error, "invalid_graph")).toBe(true);
    expect(error.message).toMatch(message);
  });
});

describe("a model call is billed once", () => {
  const model = new ScriptedModel(() => ({ text: "yes", usage: { inputTokens: 7, outputTokens: 3 } }));
  const call = async (config) => ({ answer: (await model.invoke("?", config)).text });
  const only = (node) => (builder) => builder.addNode("work", node).addEdge(START, "work");

  test.each([
    ["in a node", only(() => call())],
    ["in a node that passes its config on", only((_state, config) => call(config))],
    ["in a runnable that a node returns", only(() => RunnableLambda.from(() => call()))],
    ["in a runnable that is a node", only(RunnableLambda.from(() => call()))],
    [
      "in a router",
      (builder) =>
        builder.addNode("yes", () => ({ answer: "yes" })).addConditionalEdges(START, async () => (await call()).answer),
    ],
    [
      "in a node's error handler",
      (builder) =>
        builder
          .addNode("work", () => Promise.reject(new Error("No.")), { errorHandler: () => call() })
          .addEdge(START, "work"),
    ],
  ])("%s, whether or not the nodes are followed", async (_where, wire) => {
    const runner = await compile(wire);
    const results = [await runner.run("go"), (await collect(runner.stream("go"))).at(-1).result];
    expect(results).toMatchObject(Array(2).fill({ content: "yes", usage: { total: { totalTokens: 10 } } }));
  });
});

describe("a budget", () => {
  const spend = (limits, prices) => {
    const model = new ScriptedModel(() => ({
      text: "more",
      usage: { inputTokens: 80, outputTokens: 20, cachedTokens: 40, reasoningTokens: 5 },
    }));
    const run = async (calls) => {
      const name = model.getLsParams({}).ls_model_name ?? "ScriptedModel";
      const runner = await oneNode(
        async () => {
          for (let call = 0; call < calls; call++) await model.invoke("?").catch(() => {});
          return "done";
        },
        { settings: { limits, prices: prices && { [name]: prices } } },
      );
      return runner.run("go");
    };
    return { model, run };
  };

  test("that is just enough lets the task finish, and the bill has its details", async () => {
    const { usage } = await spend({ max_tokens: 300 }, { input: 10, cached_input: 1, output: 100 }).run(3);
    expect(Object.values(usage.byModel)).toMatchObject([
      { totalTokens: 300, cachedTokens: 120, reasoningTokens: 15, cost: 0.00732 },
    ]);
    expect(usage.cost).toBe(0.00732);
  });

  test("of tokens ends the task even if the node swallows errors", async () => {
    const { model, run } = spend({ max_tokens: 250 });
    expect(await run(9)).toMatchObject({
      content: "The budget ran out: max-tokens is 250, and 300 was spent.",
      error: { code: "budget_exceeded" },
    });
    expect(model.requests).toHaveLength(3);
  });

  test("of cost holds, and needs a price", async () => {
    expect((await spend({ max_cost: 0.0002 }, { input: 1, output: 1 }).run(9)).content).toMatch(
      /max-cost is 0.0002, and 0.0002 was spent/,
    );
    const { model, run } = spend({ max_cost: 1 });
    expect((await run(1)).content).toMatch(/has no price/);
    expect(model.requests).toHaveLength(0);
  });

  test("of tool calls holds for calls made side by side, and prints nothing", async () => {
    const printed = vi.spyOn(console, "error");
    onTestFinished(() => printed.mockRestore());
    let calls = 0;
    const count = tool(() => String(++calls), { name: "count", description: "", schema: z.object({}) });
    const runner = await oneNode(async () => (await Promise.all([1, 2, 3, 4].map(() => count.invoke({})))).join(), {
      settings: { limits: { max_tool_calls: 2 } },
    });
    expect((await runner.run("go")).content).toMatch(/max-tool-calls is 2, and 2 was spent/);
    expect(calls).toBeLessThanOrEqual(2);
    expect(printed).not.toHaveBeenCalled();
  });

  test("of time stops a node that hangs", async () => {
    const runner = await oneNode(() => new Promise(() => {}), { settings: { limits: { task_timeout: 0.1 } } });
    expect((await runner.run("go")).content).toMatch(/task-timeout is 0.1 s/);
  });
});

describe("a state", () => {
  test.each([
    ["a transform", { n: z.number().transform((n) => n * 2) }, {}, '"n" has a transform'],
    ["a codec", { n: z.object({ on: z.stringbool() }) }, {}, '"n" has a transform'],
    ["an async hook", {}, { updateAfterCheckpointRestore: async () => ({}) }, "Restore must not be async"],
    ["an async reducer", {}, { reducers: { answer: async (a) => a } }, "answer must not be async"],
  ])("with %s is refused when it is defined", (_what, shape, options, message) => {
    expect(() => AgentState.define(schema.extend(shape), { ...stateOptions, ...options })).toThrow(message);
  });

  test("has defaults of its own, however deep, even if a node changes them in place", async () => {
    const notes = z.any().default({ list: [], byName: new Map([["all", []]]), seen: new Set() });
    const state = AgentState.define(schema.extend({ notes }), stateOptions);
    const note = ({ query, notes: { list, byName, seen } }) =>
      [list.push(query), byName.get("all").push(query), seen.add(query).size].join();
    const runner = await oneNode(note, { state });
    expect([(await runner.run("a")).content, (await runner.run("b")).content]).toEqual(["1,1,1", "1,1,1"]);
  });

  test("may tidy its values, and have metadata", () => {
    const shape = { a: z.string().trim().meta({ id: "x" }), b: z.preprocess(String, z.string()).meta({ id: "x" }) };
    expect(() => AgentState.define(schema.extend(shape), stateOptions)).not.toThrow();
  });
});

describe("a LangGraph graph", () => {
  const saying = (messages, schemas = MessagesAnnotation) =>
    new StateGraph(schemas).addNode("say", () => ({ messages }));

  test("does not answer with a system message that it adds last", async () => {
    const graph = saying([new AIMessage("Hello"), { role: "system", content: "Notes" }]).addEdge(START, "say");
    expect((await (await compileGraph(graph)).run("Hi")).content).toBe("Hello");
  });

  test("is refused when it is not valid, or when its input leaves out the messages", async () => {
    await expect(compileGraph(saying([]))).rejects.toMatchObject({ code: "invalid_graph" });
    const deaf = saying([], { stateSchema: MessagesAnnotation, input: Annotation.Root({ question: Annotation() }) });
    await expect(compileGraph(deaf.addEdge(START, "say"))).rejects.toThrow('input schema has no "messages"');
  });
});
