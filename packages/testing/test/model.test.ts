import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { ScriptedModel, startModelServer } from "../src/index.js";

const roll = tool(() => "4", { name: "roll", description: "Rolls a die", schema: z.object({ sides: z.number() }) });

describe("ScriptedModel", () => {
  it("plays replies in order, and says when they run out", async () => {
    const model = new ScriptedModel([{ toolCalls: [{ name: "roll", args: { sides: 6 } }] }, "A four."]);
    const bound = model.bindTools([roll]);
    const call = await bound.invoke("Roll it");
    expect(call.tool_calls).toMatchObject([{ id: "call_1", name: "roll", args: { sides: 6 } }]);
    const answer = await bound.invoke([new HumanMessage("Roll it"), call, await roll.invoke(call.tool_calls[0])]);
    expect(answer.text).toBe("A four.");
    expect(model.requests[1]).toMatchObject({
      tools: [{ name: "roll", parameters: { required: ["sides"] } }],
      messages: [{ role: "user" }, { role: "assistant" }, { role: "tool", text: "4", toolCallId: "call_1" }],
    });
    expect(model.usage).toEqual({ inputTokens: 5, outputTokens: 3, totalTokens: 8 });
    await expect(model.invoke("More")).rejects.toThrow("no reply for request 3");
  });

  it("streams words, then usage", async () => {
    const model = new ScriptedModel([
      { text: "one  two\n", usage: { inputTokens: 7, outputTokens: 2, cachedTokens: 3 } },
    ]);
    const chunks = [];
    for await (const chunk of await model.stream("Go")) chunks.push(chunk);
    expect(chunks.map((chunk) => chunk.text)).toEqual(["one", "  two", "\n", ""]);
    expect(chunks.at(-1).usage_metadata).toMatchObject({ total_tokens: 9, input_token_details: { cache_read: 3 } });
  });

  it("gives broken arguments as an invalid call", async () => {
    const reply = await new ScriptedModel([{ toolCalls: [{ name: "roll", args: "{oops" }] }]).invoke("Go");
    expect(reply).toMatchObject({ tool_calls: [], invalid_tool_calls: [{ name: "roll", args: "{oops" }] });
  });

  it("gives structured output, as a provider's model does", async () => {
    const model = new ScriptedModel([{ toolCalls: [{ name: "extract", args: { sides: 6 } }] }]);
    expect(await model.withStructuredOutput(roll.schema).invoke("Go")).toEqual({ sides: 6 });
    expect(model.requests[0].tools).toMatchObject([{ name: "extract" }]);
  });

  it("refuses an unanswered call and an orphan result", async () => {
    const model = new ScriptedModel(() => "ok");
    const call = new AIMessage({ content: "", tool_calls: [{ id: "a", name: "roll", args: {} }] });
    await expect(model.invoke([call, new HumanMessage("Hi")])).rejects.toThrow("No result for: a");
    await expect(model.invoke([new ToolMessage("4", "b")])).rejects.toMatchObject({ status: 400 });
  });

  it("hangs until it is aborted", async () => {
    const model = new ScriptedModel([{ hang: true }]);
    const abort = new AbortController();
    const call = model.invoke("Go", { signal: abort.signal });
    await expect.poll(() => model.requests.length).toBe(1);
    abort.abort(new Error("Enough"));
    await expect(call).rejects.toThrow("Enough");
  });
});

// The providers' real clients read this server's four formats in @bradk/llm's tests.
describe("startModelServer", () => {
  const user = { role: "user", content: "Hi" };
  const call = { role: "assistant", tool_calls: [{ id: "a", function: { name: "roll", arguments: "{}" } }] };
  const result = { role: "tool", content: "4", tool_call_id: "a" };

  async function start(script, options?) {
    const server = await startModelServer(script, options);
    onTestFinished(() => server.close());
    const post = (body, signal?) =>
      fetch(`${server.baseUrl}/chat/completions`, {
        method: "POST",
        body: JSON.stringify({ model: "m", messages: [user], ...body }),
        signal,
      });
    return { server, post };
  }

  it.each([
    ["messages must not be empty", { messages: [] }],
    ["No result for: a", { messages: [user, call] }],
    ["No result for: a", { messages: [user, call, user, result] }],
    ["not an open tool call", { messages: [user, call, result, result] }],
    ["does not match", { tools: [{ function: { name: "net.read" } }] }],
    ["given twice", { tools: [{ function: { name: "a" } }, { function: { name: "a" } }] }],
    ["only allowed when tools", { tool_choice: "none" }],
    ["unknown role", { messages: [{ role: "robot", content: "Hi" }] }],
  ])("refuses with 400: %s", async (message, body) => {
    const response = await (await start(() => "ok")).post(body);
    expect(response.status).toBe(400);
    expect((await response.json()).error.message).toContain(message);
  });

  it("sends scripted errors, and counts only whole replies", async () => {
    const script = [{ error: { status: 429, retryAfter: 2 } }, { text: "a b c", cutAfterTokens: 1 }, "Hello there"];
    const { server, post } = await start(script, { keepRequests: false });
    const limited = await post({});
    expect([limited.status, limited.headers.get("retry-after")]).toEqual([429, "2"]);
    const cut = await (await post({ stream: true })).text();
    expect(cut).toContain('"content":"a"');
    expect(cut).not.toMatch(/" b"|DONE/);
    expect((await (await post({})).json()).choices[0].message.content).toBe("Hello there");
    expect(server.usage).toEqual({ inputTokens: 1, outputTokens: 2, totalTokens: 3 });
    expect(server.requests).toEqual([]);
  });

  it("aborts a request's signal only when the caller hangs up", async () => {
    const { server, post } = await start(["Done", { hang: true }]);
    await (await post({})).text();
    const abort = new AbortController();
    const hung = post({}, abort.signal).catch(() => {});
    await expect.poll(() => server.requests.length).toBe(2);
    abort.abort();
    await hung;
    await expect.poll(() => server.requests.map((request) => request.signal.aborted)).toEqual([false, true]);
  });
});
