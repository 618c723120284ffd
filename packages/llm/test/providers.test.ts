import { inspect } from "node:util";
import { startModelServer } from "@bradk/testing";
import { HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { ChatOpenAI } from "@langchain/openai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

const KEY = "sk-secret-0123456789";
const roll = tool(({ sides }) => `Rolled ${sides}`, {
  name: "roll",
  description: "Rolls a die",
  schema: z.object({ sides: z.number() }),
});
const rolls = (...sides) => sides.map((sides) => ({ name: "roll", args: { sides } }));
const streamed = { onToken() {} };
const MODES = [
  ["streamed", streamed],
  ["whole", {}],
];

const configured = (provider) => (server) => ({
  chatModelConfig: new ChatModelClientConfig({ provider, model: "m", baseUrl: server.baseUrl, apiKey: KEY }),
});
const MODELS = {
  ...Object.fromEntries(
    ["openai", "anthropic", "ollama", "deepseek", "nvidia", "google"].map((name) => [name, configured(name)]),
  ),
  "a user's ChatOpenAI": (server) => ({
    chatModel: new ChatOpenAI({ model: "m", apiKey: KEY, configuration: { baseURL: server.baseUrl } }),
  }),
};

describe.each(Object.keys(MODELS))("%s", (name) => {
  async function start(script, options = {}) {
    const server = await startModelServer(script);
    onTestFinished(() => server.close());
    const client = new ChatModelClient({
      ...MODELS[name](server),
      systemInstructions: "Be brief.",
      tools: [roll],
      maxRetries: 0,
      ...options,
    });
    return { server, client };
  }

  it.each(MODES)("makes %s tool calls and their follow-up, and counts usage", async (mode, options) => {
    const { server, client } = await start([
      { text: "Rolling.", toolCalls: rolls(6, 20), usage: { inputTokens: 11, outputTokens: 7, reasoningTokens: 2 } },
      { text: "A six and a twenty.", usage: { inputTokens: 30, outputTokens: 5, cachedTokens: 10 } },
    ]);
    const call = await client.invoke("Roll two", options);
    expect(call.tool_calls).toMatchObject(rolls(6, 20));
    expect(call.text).toBe("Rolling.");

    const tokens = [];
    const results = await Promise.all(call.tool_calls.map((toolCall) => roll.invoke(toolCall)));
    const answer = await client.invoke(results, {
      history: [new HumanMessage("Roll two"), call],
      onToken: mode === "streamed" ? (token) => tokens.push(token) : undefined,
    });
    expect(answer.text).toBe("A six and a twenty.");
    expect(tokens).toEqual(mode === "streamed" ? ["A", " six", " and", " a", " twenty."] : []);
    expect(server.requests[1]).toMatchObject({
      stream: true,
      tools: [{ name: "roll", parameters: { required: ["sides"] } }],
      messages: [
        { role: "system", text: "Be brief." },
        { role: "user", text: "Roll two" },
        { role: "assistant", text: "Rolling.", toolCalls: rolls(6, 20) },
        { role: "tool", text: "Rolled 6" },
        { role: "tool", text: "Rolled 20" },
      ],
    });
    expect(Object.values(server.requests[1].headers).join()).toContain(KEY);
    expect(client.usage).toMatchObject({ inputTokens: 41, outputTokens: 12, totalTokens: 53 });
    expect(client.usage.inferenceTime).toBeGreaterThan(0);
  });

  it.each(MODES)("gives broken %s arguments as an invalid call that can be answered", async (_mode, options) => {
    const { client } = await start([{ toolCalls: [{ name: "roll", args: '{"sides": 1' }, ...rolls(4)] }, "Sorry."]);
    const call = await client.invoke("Roll", options);
    expect(call.tool_calls).toMatchObject(rolls(4));
    expect(call.invalid_tool_calls).toMatchObject([{ name: "roll", args: expect.stringContaining("sides") }]);
    const results = [...call.tool_calls, ...call.invalid_tool_calls].map(({ id }) => new ToolMessage("Result", id));
    expect((await client.invoke(results, { history: [new HumanMessage("Roll"), call] })).text).toBe("Sorry.");
  });

  it.each([[{ toolChoice: "none" }], [{ tools: [] }]])("forbids tools after tool calls with %j", async (options) => {
    const { server, client } = await start([{ toolCalls: rolls(6) }, "Six."]);
    const call = await client.invoke("Roll");
    const history = [new HumanMessage("Roll"), call];
    expect((await client.invoke(await roll.invoke(call.tool_calls[0]), { history, ...options })).text).toBe("Six.");
    const { tools, toolChoice } = server.requests[1];
    expect(tools.length === 0 || toolChoice === "none").toBe(true);
  });

  it("returns structured output", async () => {
    const { server, client } = await start([{ toolCalls: [{ name: "respond", args: { language: "fr" } }] }]);
    expect(await client.invokeStructured("Bonjour", z.object({ language: z.string() }))).toEqual({ language: "fr" });
    expect(server.requests[0].tools).toMatchObject([{ name: "respond", parameters: { required: ["language"] } }]);
  });

  // Longer than the first backoff can be, so only Retry-After explains the wait.
  it("waits as long as Retry-After says", async () => {
    const times = [];
    const server = await startModelServer(() =>
      times.push(Date.now()) === 1 ? { error: { status: 429, retryAfter: 0.6 } } : "Now.",
    );
    onTestFinished(() => server.close());
    expect((await new ChatModelClient(MODELS[name](server)).invoke("Hi")).text).toBe("Now.");
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(590);
  });

  it.each(MODES)("tries a %s call only as often as allowed, and hides the provider's words", async (_mode, options) => {
    const failure = { error: { status: 503, message: `Down for ${KEY}`, retryAfter: 0 } };
    const { server, client } = await start(() => failure, { maxRetries: 1 });
    const error = await client.invoke("Hi", options).catch((error) => error);
    expect(error).toMatchObject({
      code: "model_error",
      message: "The model provider answered HTTP 503. Try again later.",
    });
    expect(error.cause.message).toContain("Down for");
    if (!name.includes("user")) expect(inspect(error, { depth: 9 })).not.toContain(KEY);
    expect(server.requests).toHaveLength(2);
  });

  it.each(MODES)("corrects a %s reply that the server could not parse, within the retries", async (_mode, options) => {
    const garbled = (message) => ({ error: { status: 500, message } });
    const llamaCpp = garbled("Failed to parse input at pos 11: <tool_call>[]</tool_call>");
    const ollama = garbled("error parsing tool call: raw='{', err=unexpected end of JSON input");
    const { server, client } = await start([llamaCpp, { toolCalls: rolls(6) }, ollama, ollama], { maxRetries: 1 });
    expect((await client.invoke("Roll", options)).tool_calls).toMatchObject(rolls(6));
    expect(server.requests[1].messages).toMatchObject([
      { role: "system", text: "Be brief." },
      { role: "user", text: expect.stringMatching(/^Roll\s+Your last reply could not be read/) },
    ]);
    await expect(client.invoke("Roll", options)).rejects.toMatchObject({
      code: "model_output",
      message: expect.stringContaining("its server could not parse"),
    });
    expect(server.requests[2].messages[1].text).toBe("Roll");
    expect(server.requests).toHaveLength(4);
  });

  it.each([
    [400, "request (3144 tokens) exceeds the available context size (2048 tokens), try increasing it"],
    [500, "Context size has been exceeded."],
  ])("does not retry a full context that comes as HTTP %i, and says what to do", async (status, message) => {
    const { server, client } = await start(() => ({ error: { status, message } }), { maxRetries: 2 });
    await expect(client.invoke("Hi")).rejects.toThrow(/too long for the model.*larger context/);
    expect(server.requests).toHaveLength(1);
  });

  it("fails a cut stream, and does not repeat its text", async () => {
    const { server, client } = await start(() => ({ text: "one two three", cutAfterTokens: 2 }), { maxRetries: 2 });
    const tokens = [];
    await expect(client.invoke("Hi", { onToken: (token) => tokens.push(token) })).rejects.toThrow("cut short");
    expect(tokens).toEqual(["one", " two"]);
    expect(server.requests).toHaveLength(1);
  });

  it.each(MODES)("fails on a %s reply that is cut or nonsense", async (_mode, options) => {
    const bodies = ["", "{}", "null", '{"choices":[{}]}', 'data: {"a":1}\n\n'].map((raw) => ({ raw }));
    const replies = [{ text: "one two", cutAfterTokens: 1 }, ...bodies];
    const { client } = await start(replies);
    for (const reply of replies) {
      const outcome = await client.invoke("Hi", options).catch((error) => error);
      expect(outcome.code, JSON.stringify(reply)).toMatch(/^model_(error|output)$/);
    }
  });

  it.each([
    ["before a whole reply", { hang: true }, false],
    ["before a stream", { hang: true }, true],
    ["within a stream", { text: "one two", cutAfterTokens: 1, hang: true }, true],
  ])("closes only its own socket when aborted %s", async (_when, reply, stream) => {
    const { server, client } = await start(() => reply);
    const tokens = [];
    const onToken = stream ? (token) => tokens.push(token) : undefined;
    const aborts = [new AbortController(), new AbortController()];
    const calls = aborts.map(({ signal }, index) => client.invoke(`${index}`, { signal, onToken }).catch((e) => e));
    await expect.poll(() => [server.requests.length, tokens.length]).toEqual([2, reply.text ? 2 : 0]);
    const closed = () => server.requests.filter(({ signal }) => signal.aborted).map(({ messages }) => messages[1].text);

    aborts[0].abort("first");
    expect(await calls[0]).toBe("first");
    await expect.poll(closed).toEqual(["0"]);
    aborts[1].abort("second");
    expect(await calls[1]).toBe("second");
    await expect.poll(closed).toHaveLength(2);
  });
});

it("understands the errors that llama.cpp sends in the middle of a stream", async () => {
  const failure = (message) => ({ raw: `data: ${JSON.stringify({ error: { code: 500, message } })}\n\n` });
  const script = [
    failure("Invalid diff: now finding less tool calls!"),
    "Hello",
    failure("Context size has been exceeded."),
  ];
  const server = await startModelServer(script);
  onTestFinished(() => server.close());
  const client = new ChatModelClient(MODELS.openai(server));
  expect((await client.invoke("Hi", streamed)).text).toBe("Hello");
  expect(server.requests[1].messages[0]).toMatchObject({ role: "user", text: expect.stringMatching(/not be read/) });
  await expect(client.invoke("Hi", streamed)).rejects.toThrow("too long for the model");
});

it("takes usage from the server, not a tokenizer, for a ChatOpenAI with streaming on", async () => {
  const server = await startModelServer([{ text: "Hello", usage: { inputTokens: 900, outputTokens: 70 } }]);
  onTestFinished(() => server.close());
  const chatModel = new ChatOpenAI({
    model: "m",
    apiKey: KEY,
    streaming: true,
    configuration: { baseURL: server.baseUrl },
  });
  chatModel.getNumTokens = () => Promise.reject(new Error("The tokenizer was asked for."));
  expect((await new ChatModelClient({ chatModel }).invoke("Hi")).usage_metadata.total_tokens).toBe(970);
});

it.each([
  ["openai", "OPENAI_BASE_URL", "baseUrl", { reasoning_effort: "low", service_tier: "auto" }],
  ["anthropic", "ANTHROPIC_BASE_URL", "url", { output_config: { effort: "low" }, service_tier: "auto" }],
])("calls %s with no BASE_URL, with its tuning", async (provider, variable, address, body) => {
  const server = await startModelServer([{ toolCalls: rolls(6) }]);
  onTestFinished(() => server.close());
  // The provider's SDK reads this variable in place of its default address, and so does bradk.
  vi.stubEnv(variable, server[address]);
  onTestFinished(() => void vi.unstubAllEnvs());
  const fields = { provider, model: "o3", apiKey: KEY, reasoningEffort: "low", serviceTier: "auto" };
  const client = new ChatModelClient({ chatModelConfig: new ChatModelClientConfig(fields), tools: [roll] });
  expect((await client.invoke("Roll", streamed)).tool_calls).toMatchObject(rolls(6));
  expect(server.requests[0].body).toMatchObject(body);
});
