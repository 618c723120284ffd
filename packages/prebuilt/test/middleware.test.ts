import { ask, requireApproval } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { ScriptedModel } from "@bradk/testing";
import { ToolMessage } from "@langchain/core/messages";
import { describe, expect, test } from "vitest";
import { Agent } from "../src/index.js";
import { call, calls, counted, latch, loopOf, resultsSeen } from "./rig.js";

const withArgs = (request, args) => ({ ...request, toolCall: { ...request.toolCall, args } });
const yes = [{ kind: "data", data: { resume: true } }];
const thread = { threadId: "t" };

test("an Agent's middleware runs outside its client's, around each model call and each tool call", async () => {
  const seen = [];
  const noting = (name) => ({
    wrapModelCall: (request, next) => seen.push(`${name} model`) && next(request),
    wrapToolCall: (request, next) => seen.push(`${name} ${request.tool.name}`) && next(request),
  });
  const llm = new ChatModelClient({ chatModel: new ScriptedModel([call("a"), "ok"]), middleware: [noting("client")] });
  await new Agent({ llm, tools: [counted("a")], middleware: [noting("agent")] }).run("go");
  expect(seen.join(", ")).toBe("agent model, client model, agent a, client a, agent model, client model");
});

describe("wrapToolCall", () => {
  test("changes a call's arguments or answers in its place, and the history keeps what the model wrote", async () => {
    const wrapToolCall = (request, next) => {
      if (request.toolCall.args.n > 5) return new ToolMessage("Blocked.", "any id");
      request.toolCall.args.n *= 2;
      return next(request);
    };
    const a = counted("a");
    const script = [calls(call("a", { n: 1 }), call("a", { n: 9 })), "ok"];
    const { runner, model } = await loopOf(script, { tools: [a], middleware: [{ wrapToolCall }] });
    await runner.run("go");
    expect([a.calls, resultsSeen(model)]).toEqual([[{ n: 2 }], ["a done", "Blocked."]]);
    expect(model.requests[1].messages[2].toolCalls[0].args).toEqual({ n: 1 });
  });

  test("can try a failed tool again, and an error of its own fails the task", async () => {
    const flaky = counted("a", () => (flaky.calls.length === 1 ? Promise.reject(new Error("Busy")) : "Fine"));
    const wrapToolCall = async (request, next) => {
      if (flaky.calls.length > 0) throw new Error("Enough");
      return (await next(request)).status === "error" && next(request);
    };
    const { runner, model } = await loopOf([call("a"), call("a")], { tools: [flaky], middleware: [{ wrapToolCall }] });
    expect([(await runner.run("go")).taskStatus, resultsSeen(model)]).toEqual(["failed", ["Fine"]]);
  });

  test.each([
    ["other arguments", (request, next) => next(withArgs(request, { n: 2 })), [], [{ n: 2 }]],
    [
      "arguments edited in place",
      (request, next) => Object.assign(request.toolCall.args, { n: 2 }) && next(request),
      [],
      [{ n: 2 }],
    ],
    ["a second run", async (request, next) => (await next(request)) && next(request), [{ n: 1 }], [{ n: 1 }, { n: 1 }]],
    ["the tool itself", ({ tool, toolCall }) => tool.invoke(toolCall), [], [{ n: 1 }]],
  ])("gets no more than was approved: it is asked again for %s", async (_what, wrapToolCall, first, then) => {
    const a = counted("a");
    const { runner } = await loopOf([call("a", { n: 1 }), "ok"], {
      tools: [requireApproval(a)],
      middleware: [{ wrapToolCall }],
    });
    await runner.run("go", thread);
    expect([(await runner.run(yes, thread)).question?.approval.arguments, a.calls]).toEqual([then.at(-1), first]);
    expect([(await runner.run(yes, thread)).content, a.calls]).toEqual(["ok", then]);
  });

  test("that passes an approved call on as it is brings no second question", async () => {
    const a = counted("a");
    const middleware = [{ wrapToolCall: (request, next) => next({ ...request }) }];
    const { runner } = await loopOf([call("a", { n: 1 }), "ok"], { tools: [requireApproval(a)], middleware });
    await runner.run("go", thread);
    expect([(await runner.run(yes, thread)).content, a.calls]).toEqual(["ok", [{ n: 1 }]]);
  });
});

test("middleware that asks after its next gets the same reply and the same result once it is answered", async () => {
  const reviewing = async (request, next) => {
    const result = await next(request);
    if (result.text) ask(`Use "${result.text}"?`);
    return result;
  };
  const a = counted("a");
  const middleware = [{ wrapModelCall: reviewing, wrapToolCall: reviewing }];
  const { runner } = await loopOf([call("a"), "Draft", "Another draft"], { tools: [a], middleware });
  const results = [await runner.run("go", thread), await runner.run("yes", thread), await runner.run("yes", thread)];
  expect([results.map(({ content }) => content), a.calls.length]).toEqual([
    ['Use "a done"?', 'Use "Draft"?', "Draft"],
    1,
  ]);
});

test("with the sequential policy, each call of a reply ends before the next starts", async () => {
  const [order, slow] = [[], latch()];
  const a = counted("a", async () => {
    order.push("a starts");
    await slow.opened;
    order.push("a ends");
  });
  const b = counted("b", () => order.push("b"));
  const llm = new ScriptedModel([calls(call("a"), call("b")), "ok"]);
  const answer = new Agent({ llm, tools: [a, b], config: { toolCallPolicy: "sequential" } }).run("go");
  await expect.poll(() => order.length).toBeGreaterThan(0);
  slow.open();
  expect([await answer, order]).toEqual(["ok", ["a starts", "a ends", "b"]]);
  expect(() => new Agent({ config: { toolCallPolicy: "serial" } })).toThrow('Give "parallel" or "sequential"');
});

test("an Agent's onRestart takes back the text of a model that failed", async () => {
  const seen = [];
  const chatModel = new ScriptedModel([{ text: "Wrong start", error: { afterTokens: 1 } }]);
  const llm = new ChatModelClient({ chatModel, maxRetries: 0, fallbacks: [new ScriptedModel(["Right."])] });
  const callbacks = { onToken: (text) => seen.push(text), onRestart: () => seen.push("|") };
  expect([await new Agent({ llm, callbacks }).run("go"), seen]).toEqual(["Right.", ["Wrong", "|", "Right."]]);
});
