import { ask, requireApproval, step } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { interrupt, MessagesZodMeta } from "@langchain/langgraph";
import { withLangGraph } from "@langchain/langgraph/zod";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { PrebuiltWorkflow } from "../src/index.js";
import { call, calls, collect, compileNode, counted, latch, loopOf, resultsSeen, stateOf } from "./rig.js";

const thread = { threadId: "t" };
const messages = () => z.array(z.any()).default([]);
const said = (request) => request.messages.slice(1).map(({ role, text }) => `${role}: ${text}`);
afterEach(() => vi.useRealTimers());

describe("the loop", () => {
  test("calls a tool, reports its steps, streams the answer and bills both model calls", async () => {
    const add = counted("add", ({ a, b }) => a + b);
    const { runner, model } = await loopOf([call("add", { a: 1, b: 2 }), "It is 3."], { clientTools: [add] });
    const { statuses, tokens, result } = await collect(runner.stream("1 + 2?"));
    expect(result).toMatchObject({ taskStatus: "completed", content: "It is 3." });
    expect(result.usage).toMatchObject({ total: model.usage, toolCalls: 1 });
    expect(statuses).toEqual(["Calling add…", "Reading the results…"]);
    expect(tokens).toEqual(["It", " is", " 3."]);
    expect(model.requests[1].messages.map(({ text }) => text)).toEqual(["Be brief.", "1 + 2?", "", "3"]);
  });

  test("with statusKey, progress goes through toTaskResult", async () => {
    const toTaskResult = ({ response, progress }) =>
      response ? { taskStatus: "completed", content: response } : { taskStatus: "working", content: `[${progress}]` };
    const state = stateOf({ progress: z.string().default("start") }, { toTaskResult });
    const { runner } = await loopOf([call("a"), "ok"], { state, tools: [counted("a")], statusKey: "progress" });
    const { statuses } = await collect(runner.stream("go"));
    expect(statuses).toEqual(["[start]", "[Calling a…]", "[Reading the results…]"]);
  });

  test("runs a round's tools side by side, and answers them in order", async () => {
    const second = latch();
    const tools = [
      counted("a", () => second.opened.then(() => "first")),
      counted("b", () => second.open() ?? "second"),
    ];
    const { runner, model } = await loopOf([calls(call("a"), call("b")), "ok"], { tools });
    await runner.run("go");
    expect(resultsSeen(model)).toEqual(["first", "second"]);
  });

  test("a round of many calls raises no listener warning", async () => {
    const warned = vi.fn();
    process.on("warning", warned);
    const tools = [counted("a", () => new Promise(setImmediate))];
    const { runner, model } = await loopOf([calls(...Array(20).fill(call("a"))), "ok"], { tools });
    await runner.run("go");
    process.off("warning", warned);
    expect(resultsSeen(model)).toHaveLength(20);
    expect(warned).not.toHaveBeenCalled();
  });

  test("calls a subclass's own invoke", async () => {
    class Loud extends ChatModelClient {
      invoke(input, options) {
        return super.invoke(input, { ...options, systemInstructions: "SHOUT" });
      }
    }
    const model = new ScriptedModel([call("a"), "OK"]);
    const { runner } = await loopOf([], { chatModelClient: new Loud({ chatModel: model, tools: [counted("a")] }) });
    expect((await runner.run("go")).content).toBe("OK");
    expect(model.requests.map((request) => request.messages[0].text)).toEqual(["SHOUT", "SHOUT"]);
  });

  test("asks a tools function for each run, and adds its tools to the client's", async () => {
    const later = [];
    const { runner, model } = await loopOf(() => "ok", { clientTools: [counted("own")], tools: async () => later });
    await runner.run("one");
    later.push(counted("appeared"));
    await runner.run("two");
    expect(model.requests.map(({ tools }) => tools.map(({ name }) => name))).toEqual([["own"], ["own", "appeared"]]);
  });

  test("a returnDirect tool's result is the answer", async () => {
    const { runner, model } = await loopOf([call("a")], {
      tools: [counted("a", undefined, undefined, { returnDirect: true })],
    });
    expect((await runner.run("go")).content).toBe("a done");
    expect(model.requests).toHaveLength(1);
  });

  test("cancel reaches a slow tool, and the model is not called again", async () => {
    const cancel = new AbortController();
    let signal;
    const slow = counted("slow", (_args, config) => {
      signal = config.signal;
      cancel.abort();
      return new Promise(() => {});
    });
    const { runner, model } = await loopOf([call("slow"), "never"], { tools: [slow] });
    expect((await runner.run("go", { signal: cancel.signal })).taskStatus).toBe("canceled");
    expect([signal.aborted, model.requests.length]).toEqual([true, 1]);
  });

  test("the task's budget stops the run instead of becoming a tool's error", async () => {
    const a = counted("a");
    const { runner } = await loopOf(() => call("a"), { tools: [a], settings: { limits: { maxToolCalls: 2 } } });
    expect((await runner.run("go")).error.code).toBe("budget_exceeded");
    expect(a.calls).toHaveLength(2);
  });
});

describe("what a tool gives back", () => {
  test.each([
    ["a thrown error", () => Promise.reject(new Error("disk full")), "Error: a failed: disk full"],
    ["a thrown string", () => Promise.reject("nope"), "Error: a failed: nope"],
    ["its own time-out", () => Promise.reject(new DOMException("slow", "AbortError")), "Error: a failed: slow"],
    ["nothing", () => undefined, "(no output)"],
    ["an object", () => ({ n: 1 }), '{"n":1}'],
    ["an empty list", () => [], "[]"],
    ["rows that have a type", () => [{ type: "cell", id: 7 }], '[{"type":"cell","id":7}]'],
    ["rows whose type is a block's", () => [{ type: "file", name: "a.txt" }], '[{"type":"file","name":"a.txt"}]'],
    ["rows that have a block's type and an id", () => [{ type: "file", id: "7" }], '[{"type":"file","id":"7"}]'],
    [
      "rows that have a block's fields and others",
      () => [{ type: "text", text: "hi", from: "Ann" }],
      '[{"type":"text","text":"hi","from":"Ann"}]',
    ],
    ["content blocks", () => [{ type: "text", text: "hi" }], "hi"],
    ["a message for another call", () => new ToolMessage({ content: "hi", tool_call_id: "other" }), "hi"],
  ])("%s reaches the model", async (_, work, seen) => {
    const { runner, model } = await loopOf([call("a"), "ok"], { tools: [counted("a", work)] });
    expect((await runner.run("go")).content).toBe("ok");
    expect(resultsSeen(model)).toEqual([seen]);
  });

  test("a result is cut at the limit, between characters, with a note", async () => {
    const blocks = ["abc", "defg", "h"].map((text) => ({ type: "text", text }));
    const tools = [counted("a", () => "abcde"), counted("b", () => "abcd😀"), counted("c", () => blocks)];
    const settings = { limits: { maxToolResultChars: 5 } };
    const { runner, model } = await loopOf([calls(call("a"), call("b"), call("c")), "ok"], { tools, settings });
    await runner.run("go");
    expect(resultsSeen(model)).toEqual([
      "abcde",
      "abcd\n[The result was cut at 5 of its 6 characters. Ask for less to see the rest.]",
      "abcde[The result was cut at 5 of its 8 characters. Ask for less to see the rest.]",
    ]);
  });
});

describe("a small model", () => {
  const json = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
  test.each([
    [
      "breaks its JSON",
      call("roll", '{"n": 1'),
      /not a JSON object: {"n": 1\nCall roll again with JSON that fits .*"n"/,
    ],
    ["sends a list", call("roll", "[1]"), /not a JSON object/],
    ["breaks a zod schema", call("roll", { n: "six" }), /do not fit roll \(n: .*expected number/],
    ["breaks a JSON schema", call("spin", { n: "six" }), /do not fit spin .*n: .*Expected "integer"/],
    ["invents a tool", call("dice"), /no tool named "dice". The tools are: roll, spin\./],
    ["invents an illegal name", call("roll the dice!"), /no tool named "roll the dice!"/],
    ["names no tool", call(""), /no tool named ""/],
  ])("that %s is told, and can correct itself", async (_, mistake, told) => {
    const tools = [counted("roll", undefined, z.object({ n: z.int() })), counted("spin", undefined, json)];
    const { runner, model } = await loopOf([mistake, call("roll", { n: 6 }), "ok"], { tools });
    expect((await runner.run("go")).content).toBe("ok");
    expect(resultsSeen(model)).toEqual([expect.stringMatching(told), "roll done"]);
    expect(tools.map((tool) => tool.calls)).toEqual([[{ n: 6 }], []]);
  });

  test("that leaves out or repeats call ids, within a reply or across them, gets unique ones", async () => {
    const script = [calls(call("a", {}, "x"), call("a", {}, "x"), call("a", {}, "")), call("a", {}, "x"), "ok"];
    const { runner, model } = await loopOf(script, { tools: [counted("a")] });
    expect((await runner.run("go")).content).toBe("ok");
    const ids = model.requests.at(-1).messages.flatMap(({ toolCallId }) => toolCallId ?? []);
    expect(new Set(ids).size).toBe(4);
  });

  test("that says nothing is prompted, and fails cleanly the third time", async () => {
    const { runner, model } = await loopOf(["", " \n", "ok", "", "", ""]);
    expect((await runner.run("go")).content).toBe("ok");
    const prompt = ["(No reply.)", expect.stringMatching(/had no text/)];
    expect(model.requests[2].messages.map(({ text }) => text)).toEqual(["Be brief.", "go", ...prompt, ...prompt]);
    expect(await runner.run("go")).toMatchObject({
      error: { code: "model_output" },
      content: expect.stringMatching(/3 empty replies/),
    });
  });

  test("that runs out of tokens is told once, and no cut reply is run or shown", async () => {
    const fields = { response_metadata: { finish_reason: "length" } };
    const cut = (reply) => ({ ...reply, text: "cut and and and" });
    const model = new ScriptedModel([cut(call("a", "")), "ok", cut({}), call("a"), cut({})]);
    class Cutting extends ChatModelClient {
      async invoke(...args) {
        const reply = await super.invoke(...args);
        return Object.assign(reply, reply.text.startsWith("cut") && fields);
      }
    }
    const a = counted("a");
    const { runner } = await loopOf([], { chatModelClient: new Cutting({ chatModel: model }), tools: [a] });
    expect((await runner.run("go")).content).toBe("ok");
    expect(a.calls).toEqual([]);
    expect(model.requests[1].messages.map(({ text }) => text)).toEqual([
      "go",
      "(No reply.)",
      expect.stringMatching(/too long/),
    ]);
    expect(await runner.run("go")).toMatchObject({
      error: { code: "model_truncated" },
      content: expect.stringMatching(/ran out of tokens/),
    });
    expect(a.calls).toHaveLength(1);
  });

  test("that repeats a call for ever gets a hint, and at 25 calls has to answer", async () => {
    const a = counted("a");
    const { runner, model } = await loopOf(({ toolChoice }) => (toolChoice === "none" ? "All I have." : call("a")), {
      tools: [a],
    });
    expect((await runner.run("go")).content).toBe("All I have.");
    expect(a.calls).toHaveLength(25);
    const prompts = model.requests.map((request) => request.messages.at(-1).text);
    expect(prompts.findIndex((text) => text.includes("same tool call"))).toBe(3);
    expect(prompts.findIndex((text) => text.includes("used all your tool calls"))).toBe(25);
    model.requests.slice(1).forEach(({ messages }, index) => {
      expect(messages.slice(0, -2), "the history only grows").toEqual(model.requests[index].messages);
    });
  });

  test("that ignores the limit runs nothing more: its text is the answer, or the task fails cleanly", async () => {
    const a = counted("a");
    const mute = await loopOf(() => calls(call("a"), call("a")), { tools: [a], maxToolCalls: 3 });
    expect(await mute.runner.run("go")).toMatchObject({
      error: { code: "model_output" },
      content: expect.stringMatching(/its 3 tool calls/),
    });
    expect(a.calls).toHaveLength(3);
    expect(resultsSeen(mute.model).at(-1)).toMatch(/not run, because the limit/);
    const talkative = await loopOf(() => ({ text: "So far.", ...call("invented") }), { maxToolCalls: 2 });
    expect((await talkative.runner.run("go")).content).toBe("So far.");
  });
});

describe("approvals and questions", () => {
  const rig = async (script, { guard, work, ...options } = {}) => {
    const read = counted("read_kpi");
    const apply = counted("apply_config", work, z.object({ tilt: z.int() }));
    return { read, apply, ...(await loopOf(script, { tools: [read, requireApproval(apply, guard)], ...options })) };
  };
  const tilt = (degrees) => call("apply_config", { tilt: degrees });
  const yes = [{ kind: "data", data: { resume: { approved: true } } }];

  test("nothing in a round starts before its approval, and then each tool and model call has run once", async () => {
    const { runner, model, read, apply } = await rig([calls(call("read_kpi"), tilt(4)), "Done."]);
    expect(await runner.run("fix", thread)).toMatchObject({
      taskStatus: "input-required",
      question: { approval: { tool: "apply_config", arguments: { tilt: 4 } } },
    });
    expect([read.calls, apply.calls]).toEqual([[], []]);
    const result = await runner.run(yes, thread);
    expect(result).toMatchObject({ content: "Done.", usage: { total: model.usage, toolCalls: 2 } });
    expect([read.calls, apply.calls, model.requests.length]).toEqual([[{}], [{ tilt: 4 }], 2]);
  });

  test("a refusal runs nothing and tells the model, and a model that insists does not get to ask again", async () => {
    const { runner, model, apply } = await rig([tilt(4), tilt(4), "Left as it is."]);
    await runner.run("fix", thread);
    expect((await runner.run("no", thread)).content).toBe("Left as it is.");
    expect(apply.calls).toEqual([]);
    expect(resultsSeen(model)).toEqual(Array(2).fill(expect.stringMatching(/refused this call of apply_config/)));
  });

  test("several are asked one by one, an approval covers one call, and old progress is not shown again", async () => {
    const { runner, model, apply } = await rig([calls(tilt(1), tilt(2)), tilt(1), "Done."]);
    const asked = async (reply) => (await runner.run(reply, thread)).question.approval.arguments.tilt;
    expect([await asked("fix"), await asked("maybe"), await asked("yes")]).toEqual([1, 1, 2]);
    expect(apply.calls).toEqual([]);
    expect(await asked("no")).toBe(1);
    const { statuses, result } = await collect(runner.stream("yes", thread));
    expect([result.content, statuses]).toEqual(["Done.", ["Calling apply_config…", "Reading the results…"]]);
    expect([apply.calls, model.requests.length]).toEqual([[{ tilt: 1 }, { tilt: 1 }], 3]);
  });

  test("nobody is asked about arguments that do not fit, even when the guard's own test trips on them", async () => {
    const guard = { when: ({ tilt }) => tilt.toFixed() !== "0" };
    const script = [calls(tilt(1.5), tilt("up"), call("apply_config", "{"), tilt(0)), "ok"];
    const { runner, model, apply } = await rig(script, { guard });
    expect((await runner.run("fix")).content).toBe("ok");
    const misfit = expect.stringMatching(/do not fit/);
    expect(resultsSeen(model)).toEqual([misfit, misfit, "apply_config done", expect.stringMatching(/not a JSON/)]);
    expect(apply.calls).toEqual([{ tilt: 0 }]);
  });

  test("a late approval runs nothing, and is recorded as expired", async () => {
    const { runner, apply } = await rig([tilt(4), "Done."], { guard: { expiresInMs: 60_000 } });
    await runner.run("fix", thread);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_001 });
    expect((await runner.run("yes", thread)).error.code).toBe("question_expired");
    expect(apply.calls).toEqual([]);
  });

  test("a pause with retries on is neither a failure nor a retry", async () => {
    const nodeOptions = { retryPolicy: { maxAttempts: 3, initialInterval: 1 } };
    const { runner, model, apply } = await rig([tilt(4), "Done."], { nodeOptions });
    expect((await runner.run("fix", thread)).taskStatus).toBe("input-required");
    expect((await runner.run("yes", thread)).content).toBe("Done.");
    expect([apply.calls.length, model.requests.length]).toEqual([1, 2]);
  });

  test("an approved tool that failed is not asked about, or run, again after a later pause", async () => {
    const work = ({ tilt }) => (tilt === 1 ? Promise.reject(new Error("jammed")) : "applied");
    const { runner, model, apply } = await rig([tilt(1), tilt(2), "Done."], { work });
    for (const message of ["fix", "yes", "yes"]) await runner.run(message, thread);
    expect(resultsSeen(model)).toEqual(["Error: apply_config failed: jammed", "applied"]);
    expect(apply.calls).toHaveLength(2);
  });

  test.each([
    ["ask", () => ask("Which cell?")],
    ["interrupt", () => interrupt("Which cell?")],
  ])("an approved tool may itself %s, and its steps run once", async (_, question) => {
    let opened = 0;
    const work = async () => `ticket ${await step("open", () => ++opened)} for ${question()}`;
    const { runner, model } = await rig([tilt(4), "Done."], { work });
    await runner.run("fix", thread);
    expect((await runner.run("yes", thread)).content).toBe("Which cell?");
    expect((await runner.run("north", thread)).content).toBe("Done.");
    expect(resultsSeen(model)).toEqual(["ticket 1 for north"]);
  });

  test("tools that ask side by side each get their own answer, and a slow neighbour runs once", async () => {
    const slow = counted("slow", () => new Promise((resolve) => setTimeout(resolve, 20, "slept")));
    const tools = [counted("who", ({ n }) => `${n}=${ask(`Who is ${n}?`)}`), slow];
    const script = [calls(call("who", { n: 1 }), call("slow"), call("who", { n: 2 })), "ok"];
    const { runner, model } = await loopOf(script, { tools });
    const contents = [];
    for (const message of ["go", "Ann", "Bo"]) contents.push((await runner.run(message, thread)).content);
    expect(contents).toEqual(["Who is 1?", "Who is 2?", "ok"]);
    expect([resultsSeen(model), slow.calls.length]).toEqual([["1=Ann", "slept", "2=Bo"], 1]);
  });

  test("tools that come or go during a pause change nothing that has already happened", async () => {
    const [who, late] = [counted("who", () => ask("Who?")), counted("late")];
    let tools = [who, counted("gone")];
    const { runner, model } = await loopOf([calls(call("gone"), call("late")), call("who"), "ok"], {
      tools: () => tools,
    });
    await runner.run("go", thread);
    tools = [who, requireApproval(late)];
    expect((await runner.run("Ann", thread)).content).toBe("ok");
    expect(resultsSeen(model)).toEqual(["gone done", expect.stringMatching(/no tool named "late"/), "Ann"]);
  });
});

describe("history", () => {
  const settings = { checkpoints: true };
  const echo = ({ messages }) => `re ${messages.at(-1).text}`;

  test.each([
    ["no reducer", stateOf({ messages: messages() })],
    ["a reducer", stateOf({ messages: messages() }, { reducers: { messages: (a, b) => [...a, ...b] } })],
    ["LangGraph's reducer", stateOf({ messages: withLangGraph(messages(), MessagesZodMeta) })],
  ])("with %s carries over once, and only within its conversation", async (_, state) => {
    const { runner, model } = await loopOf(echo, { state, settings, messagesKey: "messages" });
    for (const text of ["a", "b", "c"]) await runner.run(text, thread);
    expect(said(model.requests[2])).toEqual(["user: a", "assistant: re a", "user: b", "assistant: re b", "user: c"]);
    await runner.run("d", { threadId: "other" });
    expect(said(model.requests[3])).toEqual(["user: d"]);
  });

  test("is forgotten with checkpoints off", async () => {
    const { runner, model } = await loopOf(echo, { state: stateOf({ messages: messages() }), messagesKey: "messages" });
    for (const text of ["a", "b"]) await runner.run(text, thread);
    expect(said(model.requests[1])).toEqual(["user: b"]);
  });

  test("is bounded as sent and as kept, by whole turns", async () => {
    const kept = [];
    const toTaskResult = ({ response, messages }) => {
      if (response) kept[Number(response)] = messages.length;
      return { taskStatus: response ? "completed" : "working", content: response };
    };
    const script = ({ messages }) => (messages.at(-1).role === "user" ? call("a") : messages.at(-3).text);
    const state = stateOf({ messages: messages() }, { toTaskResult });
    const options = { state, settings, tools: [counted("a")], messagesKey: "messages", maxHistoryMessages: 9 };
    const { runner, model } = await loopOf(script, options);
    for (const text of "0123") await runner.run(text, thread);
    expect(kept).toEqual([4, 8, 8, 8]);
    expect(model.requests.map((request) => said(request).length)).toEqual([1, 3, 5, 7, 9, 7, 9, 7]);
    expect(said(model.requests.at(-1))[0]).toBe("user: 2");
  });

  test("that no provider would accept is repaired", async () => {
    const asks = (...ids) => new AIMessage({ content: "", tool_calls: ids.map((id) => ({ id, name: "a", args: {} })) });
    const result = (id) => new ToolMessage({ content: `result ${id}`, tool_call_id: id });
    const broken = [
      ...[result("cut off"), asks("headless"), result("headless")],
      ...[{ role: "user", content: "one" }, asks("1", "2"), result("2"), result("2"), result("stray")],
      ...[new AIMessage(""), new SystemMessage("Use metric."), new HumanMessage(" "), new HumanMessage("two")],
      ...[asks("2"), new HumanMessage("three"), result("2")],
    ];
    const state = stateOf({ messages: messages() }, { fromQuery: (query) => ({ query, messages: broken }) });
    const { runner, model } = await loopOf(["ok"], { state, messagesKey: "messages" });
    expect((await runner.run("four")).content).toBe("ok");
    expect(model.requests[0].messages[0].text).toBe("Be brief.\n\nUse metric.");
    expect(said(model.requests[0])).toEqual([
      ...["user: one", "assistant: ", expect.stringMatching(/^tool: Error: This call has no result/), "tool: result 2"],
      ...["user: two", "assistant: ", "tool: result 2", "user: three", "user: four"],
    ]);
  });
});

describe("mistakes", () => {
  const state = stateOf({ count: z.int().default(0), note: z.string().optional() });
  test.each([
    [{ inputKey: "qeury" }, /inputKey is "qeury", which is not a field.*query, response, count/],
    [{ outputKey: undefined, loopName: "draw" }, /ReActLoop "draw": outputKey is missing/],
    [{ outputKey: "count" }, /outputKey is "count", which cannot hold text/],
    [{ messagesKey: "note" }, /cannot hold a list of messages/],
    [{ statusKey: "response" }, /outputKey and statusKey are both "response"/],
    [{ maxToolCalls: Number.NaN }, /maxToolCalls is NaN/],
    [{ maxHistoryMessages: 0 }, /maxHistoryMessages is 0/],
    [{ chatModelClient: new ScriptedModel([]) }, /not a ChatModelClient/],
    [{ tools: [counted("a"), counted("a")] }, /Two tools are named "a"/],
    [{ tools: [counted("a b")] }, /refuse the tool name "a b"/],
    [{ tools: [() => 1] }, /not a tool/],
  ])("options, case %#, are refused when the loop is made", async (options, message) => {
    await expect(loopOf([], { state, ...options })).rejects.toMatchObject({
      code: "invalid_graph",
      message: expect.stringMatching(message),
    });
  });

  test("an input that is empty or unset fails the task before any model call", async () => {
    const blank = await loopOf([]);
    const unset = await loopOf([], { state, inputKey: "note" });
    expect((await blank.runner.run(" ")).error.code).toBe("invalid_input");
    expect((await unset.runner.run("go")).content).toMatch(/"note" holds neither text/);
  });
});

describe("a PrebuiltWorkflow", () => {
  class Shout extends PrebuiltWorkflow {
    setups = 0;
    async setup() {
      await Promise.resolve();
      this.setups++;
    }
    run({ query }) {
      this.status("Raising my voice…");
      return { response: `${query.toUpperCase()} ${this.setups}` };
    }
  }

  test("is set up once, and reports status", async () => {
    const shout = new Shout();
    shout.asRunnable();
    const runner = await compileNode(stateOf(), () => shout.asRunnable());
    expect(await collect(runner.stream("hi"))).toMatchObject({
      statuses: ["Raising my voice…"],
      result: { content: "HI 1" },
    });
  });

  test("whose setup makes a workflow of its own, late, is waited for too", async () => {
    const inner = Object.assign(new Shout(), { setup: () => Promise.reject(new Error("no licence")) });
    const setup = () => new Promise(setImmediate).then(() => inner.asRunnable());
    const outer = Object.assign(new Shout(), { setup });
    await expect(compileNode(stateOf(), () => outer.asRunnable())).rejects.toThrow("no licence");
  });

  test("whose setup fails stops the graph from compiling", async () => {
    const shout = Object.assign(new Shout(), { setup: () => Promise.reject(new Error("no licence")) });
    await expect(compileNode(stateOf(), () => shout.asRunnable())).rejects.toThrow("no licence");
  });
});
