import { setTimeout as delay } from "node:timers/promises";
import { ScriptedModel } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { Annotation, getConfig, interrupt, MessagesAnnotation, START, StateGraph, task } from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { AgentState, ask, BradkError, compileGraph, currentRun, requireApproval, step } from "../src/index.js";
import { engineOf } from "../src/runtime.js";
import { compile, jobOf, oneNode, schema, stateOptions } from "./rig.js";

/** Sends each message in turn to one thread, and returns what came back. A value that is not text is a resume part. */
async function talk(runner, ...messages) {
  const results = [];
  for (const message of messages) {
    results.push(
      await runner.run(typeof message === "string" ? message : [{ kind: "data", data: { resume: message } }], {
        threadId: "t",
      }),
    );
  }
  return results;
}
const contents = (results) => results.map(({ content }) => content);

function counter() {
  const calls = [];
  return { calls, note: (name) => () => `${name}${calls.push(name)}` };
}

describe("ask", () => {
  test("pauses, and no step is repeated, with checkpoints off", async () => {
    const { calls, note } = counter();
    const runner = await oneNode(async () =>
      [await step("a", note("a")), ask("First?"), await step("a", note("b")), ask("Second?")].join(" "),
    );
    const results = await talk(runner, "go", "x", "y");
    expect(results.map(({ taskStatus }) => taskStatus)).toEqual(["input-required", "input-required", "completed"]);
    expect(contents(results)).toEqual(["First?", "Second?", "a1 x b2 y"]);
    expect(calls).toEqual(["a", "b"]);
    expect(results[0].question.id).not.toBe(results[1].question.id);
  });

  test("keeps the same question open after a wrong answer, and says why", async () => {
    const even = z
      .int()
      .min(1)
      .refine((n) => n % 2 === 0, "must be even");
    const results = await talk(
      await oneNode(() => String(ask("How many?", { schema: even }) + 1)),
      "go",
      "many",
      0,
      "3",
      " 4 ",
    );
    expect(results[0].question.schema).toMatchObject({ type: "integer", minimum: 1 });
    expect(contents(results)).toEqual([
      "How many?",
      expect.stringMatching(/Expected "integer"/),
      expect.stringMatching(/less than 1/),
      expect.stringMatching(/must be even/),
      "5",
    ]);
    expect(new Set(results.slice(0, 4).map(({ question }) => question.id)).size).toBe(1);
  });

  test.each([[false], [0], [null], [[1, [2]]], [{ a: "b" }]])(
    "and interrupt both take %j as an answer",
    async (value) => {
      for (const question of [() => ask("?", { schema: z.json() }), () => interrupt("?")]) {
        expect((await talk(await oneNode(() => JSON.stringify([question()])), "go", value))[1].content).toBe(
          JSON.stringify([value]),
        );
      }
    },
  );

  test("from parallel nodes asks one by one, and each gets its own answer", async () => {
    const state = AgentState.define(
      schema.extend({ a: z.string().default(""), b: z.string().default("") }),
      stateOptions,
    );
    const wire = (builder) =>
      builder
        .addNode("left", () => ({ a: ask("a") }))
        .addNode("right", () => ({ b: interrupt("b") }))
        .addNode("join", ({ a, b }) => ({ answer: `${a} ${b}` }))
        .addEdge(START, "left")
        .addEdge(START, "right")
        .addEdge(["left", "right"], "join");
    const runner = await compile(wire, { state });
    let [result] = await talk(runner, "go");
    while (result.question) [result] = await talk(runner, `for-${result.content}`);
    expect(result.content).toBe("for-a for-b");
  });

  test("waits for a step that runs beside it, which then is not repeated", async () => {
    const { calls, note } = counter();
    const runner = await oneNode(async () =>
      (await Promise.all([step("slow", () => delay(50).then(note("slow"))), step("ask", () => ask("?"))])).join(" "),
    );
    expect(contents(await talk(runner, "go", "yes"))).toEqual(["?", "slow1 yes"]);
    expect(calls).toHaveLength(1);
  });

  test("follows a retried node's last attempt", async () => {
    let draws = 0;
    const answer = async () => {
      const draw = await step("draw", () => ++draws);
      if (draw === 1) throw new Error("bad draw");
      return `${draw} ${ask(`Keep ${draw}?`)}`;
    };
    const runner = await oneNode(answer, {
      node: { retryPolicy: { initialInterval: 1, jitter: false, logWarning: false } },
    });
    expect(contents(await talk(runner, "go", "yes"))).toEqual(["Keep 2?", "2 yes"]);
    expect(draws).toBe(2);
  });

  test("is not answered by a message that was sent before it was asked", async () => {
    const runner = await oneNode(() => `${ask("First?")} ${ask("Second?")}`);
    await talk(runner, "go");
    const [first, second] = await Promise.all([talk(runner, "yes"), talk(runner, "yes")]);
    expect([first[0].content, second[0].taskStatus]).toEqual(["Second?", "rejected"]);
    expect(contents(await talk(runner, "no"))).toEqual(["yes no"]);
  });

  test("in branches of one node keeps each answer with its own question", async () => {
    const check = async (cell, waitMs) =>
      `${cell}:${await step(`read ${cell}`, () => delay(waitMs)).then(() => ask(cell))}`;
    const runner = await oneNode(async () => (await Promise.all([check("a", 40), check("b", 0)])).join(" "));
    let [result] = await talk(runner, "go");
    while (result.question) [result] = await talk(runner, `for-${result.content}`);
    expect(result.content).toBe("a:for-a b:for-b");
  });

  test("replays a failure that the node caught, rather than trying it again", async () => {
    let charges = 0;
    const charge = () =>
      step("charge", () => (++charges === 1 ? Promise.reject(new BradkError("busy", "Later.")) : "paid"));
    const runner = await oneNode(
      async () => `${await charge().catch(async ({ code }) => `${code} ${await charge()}`)} ${ask("?")}`,
    );
    expect(contents(await talk(runner, "go", "thanks"))).toEqual(["?", "busy paid thanks"]);
    expect(charges).toBe(2);
  });

  test("lets no step start in a branch that outlives the pause", async () => {
    const { calls, note } = counter();
    const branches = [];
    const runner = await oneNode(async () => {
      branches.push(delay(50).then(() => step("charge", note("charge"))));
      return (await Promise.all([branches.at(-1), (async () => ask("?"))()])).join(" ");
    });
    expect(contents(await talk(runner, "go", "yes"))).toEqual(["?", "charge1 yes"]);
    await Promise.allSettled(branches);
    expect(calls).toHaveLength(1);
  });

  test("expires", async () => {
    const runner = await oneNode(() => ask("Quick?", { expiresInMs: 1 }));
    await talk(runner, "go");
    await delay(10);
    expect((await talk(runner, "late"))[0].error.code).toBe("question_expired");
  });

  test("does not count the wait against the time limit", async () => {
    const runner = await oneNode(() => ask("?"), { settings: { limits: { task_timeout: 1 } } });
    await talk(runner, "go");
    await delay(1100);
    expect(contents(await talk(runner, "still here"))).toEqual(["still here"]);
  });

  test("outside a run says so", () => {
    expect(() => ask("?")).toThrow(/only inside a graph/);
  });
});

describe("LangGraph's own calls inside steps", () => {
  test("interrupt gives each step its own answers", async () => {
    const twice = (name) => step("tool", () => `${interrupt(`${name}1`)}${interrupt(`${name}2`)}`);
    const runner = await oneNode(async () => `${await twice("a")} ${interrupt("node")} ${await twice("b")}`);
    expect(contents(await talk(runner, "go", "A", "B", "N", "C", "D"))).toEqual([
      "a1",
      "a2",
      "node",
      "b1",
      "b2",
      "AB N CD",
    ]);
  });

  test("a subgraph and a task resume where they were", async () => {
    const { calls, note } = counter();
    const inner = new StateGraph(Annotation.Root({ text: Annotation() }))
      .addNode("first", ({ text }) => ({ text: `${text}:${note("node")()}` }))
      .addNode("second", ({ text }) => ({ text: `${text}:${interrupt(text)}` }))
      .addEdge(START, "first")
      .addEdge("first", "second")
      .compile();
    const work = (text) =>
      step("tool", async () => (await inner.invoke({ text: `${text}:${await task("draw", note("task"))()}` })).text);
    const results = await talk(await oneNode(async () => `${await work("a")} ${await work("b")}`), "go", "X", "Y");
    expect(results.at(-1).content).toBe("a:task1:node2:X b:task3:node4:Y");
    expect(calls).toHaveLength(4);
  });

  test.each([
    ["a node", (work) => work()],
    ["a step", (work) => step("s", work)],
  ])("interrupt's schema is checked in %s", async (_name, within) => {
    const responseSchema = z.number().refine((n) => n !== 13, "unlucky");
    const runner = await oneNode(() => within(() => String(interrupt({ question: "Pick." }, { responseSchema }))));
    expect(contents(await talk(runner, "go", "x", "13", "7"))).toEqual([
      "Pick.",
      expect.stringMatching(/not fit/),
      expect.stringMatching(/unlucky/),
      "7",
    ]);
  });
});

test("a plain graph's breakpoint waits for a reply", async () => {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("act", () => ({ messages: [{ role: "assistant", content: "done" }] }))
    .addEdge(START, "act")
    .compile({ interruptBefore: ["act"] });
  expect(contents(await talk(await compileGraph(graph), "go", "on"))).toEqual([
    expect.stringMatching(/breakpoint/),
    "done",
  ]);
});

test("a graph that asks by ending keeps its state, with checkpoints off", async () => {
  const state = AgentState.define(schema.extend({ heard: z.array(z.string()).default([]) }), {
    ...stateOptions,
    updateAfterCheckpointRestore: ({ heard }) => ({ heard }),
    isWaitingForHumanInput: ({ heard }) => heard.length < 3,
  });
  const wire = (builder) =>
    builder
      .addNode("hear", ({ heard, query }) => ({ heard: [...heard, query], answer: [...heard, query].join("") }))
      .addEdge(START, "hear");
  const results = await talk(await compile(wire, { state }), "a", "b", "c", "d");
  expect(results.map(({ taskStatus, content }) => `${taskStatus} ${content}`)).toEqual([
    "input-required a",
    "input-required ab",
    "completed abc",
    "input-required d",
  ]);
});

describe("a tool that needs approval", () => {
  function rig(work = () => "applied") {
    const applied = [];
    const apply = tool((args) => work(applied.push(args)), {
      name: "apply",
      description: "",
      schema: z.object({ tilt: z.number() }),
    });
    return { applied, apply: requireApproval(apply, { when: ({ tilt }) => tilt > 0 }) };
  }

  test.each([
    [["yes"], 1],
    [["Approve."], 1],
    [[true], 1],
    [[{ approved: true }], 1],
    [["no"], 0],
    [[false], 0],
    [[{ approved: false, reason: "too steep" }], 0],
    [["yes, but use 2", "maybe", 1, { approved: "no" }, { approved: true, tilt: 2 }, "no"], 0],
  ])("after %j runs %i times, in LangGraph's own ToolNode", async (replies, runs) => {
    const { applied, apply } = rig();
    const llm = new ScriptedModel(({ messages }) =>
      messages.at(-1).role === "tool" ? messages.at(-1).text : { toolCalls: [{ name: "apply", args: { tilt: 4 } }] },
    );
    const results = await talk(await compileGraph(createReactAgent({ llm, tools: [apply] })), "go", ...replies);
    expect(results[0].content).toContain('apply with arguments {"tilt":4}');
    expect(results.slice(0, -1).every(({ question }) => question.approval.tool === "apply")).toBe(true);
    expect(results.at(-1).content).toMatch(runs ? /^applied$/ : /refused/);
    expect(applied).toHaveLength(runs);
  });

  test("is asked about again when its arguments have changed, and not at all when the rule says so", async () => {
    const { applied, apply } = rig();
    const tilts = [1, 2, 2];
    const runner = await oneNode(
      async () =>
        `${await step("free", () => apply.invoke({ tilt: 0 }))} ${await apply.invoke({ tilt: tilts.shift() })}`,
    );
    const results = await talk(runner, "go", "yes", "yes");
    expect(results.map(({ question }) => question?.approval.arguments)).toEqual([{ tilt: 1 }, { tilt: 2 }, undefined]);
    expect(applied).toEqual([{ tilt: 0 }, { tilt: 2 }]);
  });

  test("runs once for one approval, though each replay gives the call a new id", async () => {
    const { applied, apply } = rig();
    const runner = await oneNode(async () => {
      const id = crypto.randomUUID();
      const result = await apply.invoke({ type: "tool_call", id, name: "apply", args: { tilt: 1 } });
      return `${result.text} ${result.tool_call_id === id} ${ask("Then?")}`;
    });
    expect((await talk(runner, "go", "yes", "done")).at(-1).content).toBe("applied true done");
    expect(applied).toHaveLength(1);
  });

  test("never runs outside a run", async () => {
    const { applied, apply } = rig();
    await expect(apply.invoke({ tilt: 1 })).rejects.toThrow(/only inside a graph/);
    expect(applied).toEqual([]);
  });

  test("is asked about again, and told why, when a crash cut it short", async () => {
    let crash = new AbortController();
    const { applied, apply } = rig((count) => {
      if (count > 1) return "applied";
      crash.abort(new BradkError("lease_lost", "Gone."));
      return delay(60_000, undefined, { signal: currentRun().signal });
    });
    const engine = engineOf(await oneNode(() => apply.invoke({ tilt: 1 })));
    const steps = new Map();
    const storage = {
      durable: true,
      steps,
      save: async (write) => write.steps.forEach((text, key) => void (text ? steps.set(key, text) : steps.delete(key))),
    };
    const run = (pause) => engine.execute({ ...jobOf(["yes", "yes"], { pause }), ...storage, signal: crash.signal });

    const asked = await run(undefined);
    expect((await run(asked.pause)).result.error.code).toBe("lease_lost");
    crash = new AbortController();
    const again = await run(asked.pause);
    expect(again.result.content).toMatch(/may or may not have taken effect/);
    expect(again.pause.question.id).not.toBe(asked.pause.question.id);
    expect(applied).toHaveLength(1);
    expect((await run(again.pause)).result.content).toBe("applied");
  });
});

describe("a question's schema", () => {
  test.each([
    ["a regex flag", z.string().regex(/^cell-\d$/i), "x", "CELL-1", "CELL-1"],
    ["an escape that JSON Schema forbids", z.string().regex(/^\d_\d$/), "x", "1_2", "1_2"],
    [
      "a change before a rule",
      z
        .string()
        .toUpperCase()
        .regex(/^[A-Z]+$/),
      "1",
      "abc",
      "ABC",
    ],
  ])("with %s refuses a wrong answer and takes a right one", async (_what, schema, wrong, right, answer) => {
    const [, refused, taken] = await talk(await oneNode(() => ask("Which?", { schema })), "go", wrong, right);
    expect([refused.taskStatus, taken.content]).toEqual(["input-required", answer]);
  });

  test("says what is wrong with digits as the text that was asked for", async () => {
    const [, refused] = await talk(await oneNode(() => ask("Code?", { schema: z.string().min(5) })), "go", "12");
    expect(refused.question.problem).toContain("too short");
  });
});

test("an approved tool gets the state and the config that it was called with, and can still ask", async () => {
  const look = (_args, { state, configurable }) => `${state.query} ${configurable.user} ${interrupt("Why?")}`;
  const guarded = requireApproval(tool(look, { name: "look", description: "", schema: z.object({}) }));
  const runner = await oneNode((state) => {
    const config = getConfig();
    return guarded.invoke({}, { ...config, state, configurable: { ...config.configurable, user: "ann" } });
  });
  expect((await talk(runner, "go", "yes", "because")).at(-1).content).toBe("go ann because");
});
