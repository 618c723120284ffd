import { getEventListeners } from "node:events";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ChatModelClient } from "../src/index.js";

function start(script, options = {}) {
  const model = new ScriptedModel(script);
  return { model, client: new ChatModelClient({ chatModel: model, ...options }) };
}

function fakeTimers() {
  vi.useFakeTimers({
    now: new Date("2026-01-01T00:00:00Z"),
    toFake: ["setTimeout", "clearTimeout", "Date", "performance"],
  });
  onTestFinished(() => void vi.useRealTimers());
}

describe("invoke", () => {
  it("sends instructions, history and input, leaves out empty replies and changes nothing", async () => {
    const { model, client } = start(() => "Hello you", { systemInstructions: "Default" });
    const history = Object.freeze([new HumanMessage("One"), new AIMessage(""), new AIMessage("Two")]);
    const spent = [];
    await client.invoke("Three", { history, systemInstructions: "Override", onUsage: (usage) => spent.push(usage) });
    expect(model.requests[0].messages.map(({ text }) => text)).toEqual(["Override", "One", "Two", "Three"]);
    expect(spent).toEqual([{ inputTokens: 4, outputTokens: 2, totalTokens: 6, inferenceTime: expect.any(Number) }]);
    expect(client.usage).toEqual({ ...spent[0], inferenceTime: expect.closeTo(spent[0].inferenceTime, 5) });
  });

  it("leaves no listener on the caller's signal", async () => {
    const { client } = start(() => "Hi");
    const { signal } = new AbortController();
    await client.batch(["a", "b"], { signal });
    await client.invoke("a", { signal });
    for await (const _token of client.stream("a", { signal })) break;
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  it("passes on an error from onToken as it is", async () => {
    const mine = new TypeError("Mine");
    const onToken = () => {
      throw mine;
    };
    await expect(start(["a b"]).client.invoke("Hi", { onToken })).rejects.toBe(mine);
  });

  it("needs exactly one model", () => {
    expect(() => new ChatModelClient({})).toThrow("needs exactly one model");
  });

  it("refuses what is not a chat model, such as a name or one with tools bound", () => {
    for (const chatModel of ["gpt-4.1", new ScriptedModel([]).bindTools([])]) {
      expect(() => new ChatModelClient({ chatModel })).toThrow("chatModel is not a LangChain chat model");
    }
  });

  it.each([[undefined], [{ query: "Hi" }], [[]]])("blames the input %j, and not the model", async (input) => {
    const { model, client } = start(["Hello"]);
    await expect(client.invoke(input)).rejects.toMatchObject({ code: "invalid_input" });
    expect(model.requests).toEqual([]);
  });
});

describe("retries and time-outs", () => {
  it.each([400, 401, 404])("does not retry HTTP %i", async (status) => {
    const { model, client } = start(() => ({ error: { status } }));
    await expect(client.invoke("Hi")).rejects.toThrow(`HTTP ${status}`);
    expect(model.requests).toHaveLength(1);
  });

  it.each([
    ["seconds", 7, 7_000],
    ["a date", "Thu, 01 Jan 2026 00:00:20 GMT", 20_000],
    ["an hour, capped", 3600, 60_000],
  ])("waits for a Retry-After of %s", async (_form, retryAfter, waitMs) => {
    fakeTimers();
    const times = [];
    const { client } = start(() => (times.push(Date.now()) === 1 ? { error: { status: 429, retryAfter } } : "Now"));
    const reply = client.invoke("Hi");
    await vi.advanceTimersByTimeAsync(100_000);
    expect((await reply).text).toBe("Now");
    expect(times[1] - times[0]).toBe(waitMs);
  });

  it("stops waiting to retry when aborted", async () => {
    fakeTimers();
    const { model, client } = start(() => ({ error: { status: 429, retryAfter: 60 } }));
    const abort = new AbortController();
    const reply = client.invoke("Hi", { signal: abort.signal }).catch((error) => error);
    await vi.advanceTimersByTimeAsync(1000);
    abort.abort("Enough");
    expect([await reply, model.requests.length, vi.getTimerCount()]).toEqual(["Enough", 1, 0]);
  });

  it("retries a silent model and a stream cut before any text, then gives up", async () => {
    fakeTimers();
    const { model, client } = start([{ hang: true }, { text: "a", cutAfterTokens: 0 }, { hang: true }, "Too late"]);
    const reply = client.invoke("Hi", { onToken() {} }).catch((error) => error);
    await vi.advanceTimersByTimeAsync(300_000);
    expect(await reply).toMatchObject({ code: "model_timeout", message: expect.stringContaining("120 s") });
    expect(model.requests.map(({ signal }) => signal.aborted)).toEqual([true, true, true]);
  });

  it.each([
    [undefined, 600],
    [10_000, 600],
    [200_000, 1000],
  ])("with a time-out of %s ms, stops a model that is still writing after %i s", async (timeoutMs, seconds) => {
    fakeTimers();
    const { model, client } = start(() => ({ text: "again ".repeat(500), tokenDelayMs: 5_000 }), { timeoutMs });
    let tokens = 0;
    const reply = client.invoke("Hi", { onToken: () => tokens++ }).catch((error) => error);
    await vi.advanceTimersByTimeAsync(2_600_000);
    expect(await reply).toMatchObject({
      code: "model_timeout",
      message: expect.stringContaining(`still writing after ${seconds} s`),
    });
    expect(tokens).toBe(seconds / 5);
    expect(model.requests.map(({ signal }) => signal.aborted)).toEqual([true]);
  });

  it("lets a live stream outlast the time-out, and fails one that stalls", async () => {
    fakeTimers();
    const { model, client } = start([{ text: "a b c", tokenDelayMs: 100_000, cutAfterTokens: 3, hang: true }]);
    const tokens = [];
    const reply = client.invoke("Hi", { onToken: (token) => tokens.push(token) }).catch((error) => error);
    await vi.advanceTimersByTimeAsync(430_000);
    expect(await reply).toMatchObject({ code: "model_timeout" });
    expect([tokens.join(""), model.requests.length]).toEqual(["a b c", 1]);
  });
});

describe("stream", () => {
  it("yields the text, then any failure", async () => {
    const { client } = start([{ text: "a b c", cutAfterTokens: 2 }]);
    const tokens = [];
    const read = async () => {
      for await (const token of client.stream("Hi")) tokens.push(token);
    };
    await expect(read()).rejects.toMatchObject({ code: "model_error" });
    expect(tokens).toEqual(["a", " b"]);
  });

  it("stops the call when the loop is left", async () => {
    const { model, client } = start([{ text: "a b", cutAfterTokens: 1, hang: true }]);
    for await (const token of client.stream("Hi")) if (token === "a") break;
    expect(model.requests[0].signal.aborted).toBe(true);
  });
});

describe("batch", () => {
  it("keeps the order and the bound, through a subclass's invoke", async () => {
    const waiting = [];
    const model = new ScriptedModel(({ messages }) => new Promise((go) => waiting.push(() => go(messages[0].text))));
    class Shouting extends ChatModelClient {
      invoke(input, options) {
        return super.invoke(input.toUpperCase(), options);
      }
    }
    const replies = new Shouting({ chatModel: model }).batch(["a", "b", "c"], { concurrency: 2 });
    await expect.poll(() => waiting.length).toBe(2);
    waiting[1]();
    await expect.poll(() => waiting.length).toBe(3);
    waiting[2]();
    waiting[0]();
    expect((await replies).map(({ text }) => text)).toEqual(["A", "B", "C"]);
  });

  it.each([1.5, Infinity])("takes a concurrency of %s", async (concurrency) => {
    const replies = await start(["A", "B"]).client.batch(["a", "b"], { concurrency });
    expect(replies.map(({ text }) => text)).toEqual(["A", "B"]);
  });

  it("stops the rest at the first failure", async () => {
    const { model, client } = start([{ hang: true }, { error: { status: 400 } }, "Never"]);
    await expect(client.batch(["a", "b", "c"], { concurrency: 2 })).rejects.toThrow("HTTP 400");
    expect(model.requests.map(({ signal }) => signal.aborted)).toEqual([true, true]);
  });
});

describe("invokeStructured", () => {
  const schema = z.object({ count: z.number(), unit: z.string().default("dice") });
  const respond = (args) => ({ toolCalls: [{ name: "respond", args }] });

  it("corrects the model once, naming the fault", async () => {
    const { model, client } = start([respond({ count: "two" }), respond({ count: 2 })]);
    expect(await client.invokeStructured("Two dice", schema)).toEqual({ count: 2, unit: "dice" });
    expect(model.requests[0].toolChoice).toBe("required");
    expect(model.requests[1].messages.at(-1).text).toMatch(/expected number[\s\S]*count/);
  });

  it("fails after a second wrong answer", async () => {
    const { client } = start([respond("{oops"), "No idea", respond({ count: 1 })]);
    await expect(client.invokeStructured("Hi", schema)).rejects.toMatchObject({ code: "model_output" });
  });

  it("accepts JSON written as text, and a schema that is not an object", async () => {
    const { client } = start(['```json\n{"count": 3}\n```', respond({ value: [1, 2] })]);
    expect((await client.invokeStructured("Hi", schema)).count).toBe(3);
    expect(await client.invokeStructured("Hi", z.array(z.number()))).toEqual([1, 2]);
  });

  it("unwraps a value that is written as text in the tool's form", async () => {
    const { client } = start(['{"value": "fr"}', '{"value": {"value": 1}}']);
    expect(await client.invokeStructured("Hi", z.enum(["en", "fr"]))).toBe("fr");
    expect(await client.invokeStructured("Hi", z.object({ value: z.number() }).nullable())).toEqual({ value: 1 });
  });
});
