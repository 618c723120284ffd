import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { delta, handWritten } from "./rig.js";

const FINE = delta({ content: "Fine." }, "stop");
const refusal = (status, message) => [status, { error: { message } }];
const response = (usage?) => ({
  type: "response.completed",
  response: { output: [{ type: "message", content: [{ type: "output_text", text: "Fine." }] }], usage },
});
const message = (usage?) => ({
  type: "message",
  content: [{ type: "text", text: "Fine." }],
  stop_reason: "end_turn",
  usage,
});

describe("endings", () => {
  it("a Responses reply that used up its output limit is cut off, though llama.cpp calls it completed", async () => {
    const counts = [4, 3];
    const answer = () => [200, response({ input_tokens: 9, output_tokens: counts.shift() })];
    const { client } = await handWritten(answer, { api: "responses", maxOutputTokens: 4 });
    await expect(client.invoke("Hi")).rejects.toMatchObject({ code: "model_truncated" });
    expect((await client.invoke("Hi")).text).toBe("Fine.");
  });

  it.each([
    ["a filter's verdict after the model's own ending", [FINE, delta({}, "content_filter")], "model_filtered"],
    ["a refusal with no finish reason", [{ choices: [{ message: { refusal: "No." } }] }], "model_refused"],
  ])("%s fails the call", async (_, events, code) => {
    const { client } = await handWritten(() => [200, ...events]);
    await expect(client.invoke("Hi")).rejects.toMatchObject({ code });
  });

  it("a last event needs no blank line after it", async () => {
    const { client } = await handWritten(() => [200, `data: ${JSON.stringify(FINE)}\n`]);
    expect((await client.invoke("Hi")).text).toBe("Fine.");
  });

  it.each([
    ["openai", [delta({ content: "Fi" }), 'data: {"choices":']],
    ["ollama", ['{"message":{"content":"Fi"}}\n{"message":']],
  ])("a stream of %s that stops inside an event was cut short", async (provider, events) => {
    const { client } = await handWritten(() => [200, ...events], { provider });
    await expect(client.invoke("Hi")).rejects.toThrow("cut short");
  });
});

describe("errors", () => {
  it("a server's own fault changes nothing in later requests, whatever words it has", async () => {
    const answers = [refusal(500, "Contact support@openai.com, and include the request ID."), [200, response()]];
    const { client, requests } = await handWritten(() => answers.shift(), { api: "responses" });
    await expect(client.invoke("Hi")).rejects.toThrow("HTTP 500");
    await client.invoke("Hi");
    expect(requests[1].body).toEqual(requests[0].body);
  });

  it("a server that does not support streaming is asked for a whole reply", async () => {
    const whole = [200, { choices: [{ message: { content: "Fine." } }] }];
    const { client } = await handWritten(({ stream }) =>
      stream ? refusal(400, "We do not support streaming") : whole,
    );
    expect((await client.invoke("Hi")).text).toBe("Fine.");
  });

  it.each([
    [{ message: "You exceeded your current quota, please check your plan." }, "quota is spent"],
    [{ code: "billing_hard_limit_reached" }, "quota is spent"],
    [{ message: "You exceeded your current quota.", status: "RESOURCE_EXHAUSTED" }, "rate limit"],
  ])("a 429 with %j means: %s", async (error, words) => {
    await expect((await handWritten(() => [429, { error }])).client.invoke("Hi")).rejects.toThrow(words);
  });
});

describe("Anthropic's format", () => {
  const provider = "anthropic";

  it("a count that the last event gives as 0 is still billed", async () => {
    const start = { type: "message_start", message: message({ input_tokens: 100, cache_read_input_tokens: 50 }) };
    const end = { type: "message_delta", usage: { input_tokens: 0, cache_read_input_tokens: 0, output_tokens: 9 } };
    const { client } = await handWritten(() => [200, start, end], { provider });
    await client.invoke("Hi");
    expect(client.usage).toMatchObject({ inputTokens: 150, outputTokens: 9 });
  });

  it.each(["the valid range of max_tokens is [1, 8192]", "`max_tokens` must be less than or equal to 8192"])(
    "the default output limit is lowered when %s",
    async (words) => {
      const answer = ({ max_tokens }) => (max_tokens > 8192 ? refusal(400, words) : [200, message()]);
      const { client, requests } = await handWritten(answer, { provider });
      await client.invoke("Hi");
      expect(requests.map(({ body }) => body.max_tokens)).toEqual([64_000, 8192]);
    },
  );

  it.each([
    [5, 21_000],
    [20, 6400],
  ])("the default output limit gives way to a conversation of %i turns", async (turns, limit) => {
    const answer = ({ messages, max_tokens }) => {
      const prompt = messages.length * 1000;
      const words = `input length and \`max_tokens\` exceed context limit: ${prompt} + ${max_tokens} > 32000`;
      return prompt + max_tokens > 32_000 ? refusal(400, words) : [200, message()];
    };
    const history = Array.from(
      { length: turns * 2 },
      (_, n) => new (n % 2 ? AIMessage : HumanMessage)("a ".repeat(999)),
    );
    const { client, requests } = await handWritten(answer, { provider });
    await client.invoke("Hi", { history });
    const { messages, max_tokens } = requests.at(-1).body;
    expect(messages.length).toBeGreaterThanOrEqual(11);
    expect(max_tokens).toBeGreaterThanOrEqual(limit);
  });
});
