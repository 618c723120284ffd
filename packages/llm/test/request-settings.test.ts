import { inspect } from "node:util";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { delta, handWritten, roll, rolled, rolling, strict } from "./rig.js";

describe("OpenAI's two APIs", () => {
  it("gpt-6-sol gets its tools and its effort through Responses, behind a base URL", async () => {
    const settings = { tools: [roll], model: { reasoningEffort: "high", serviceTier: "flex" } };
    const { server, client } = await strict({ provider: "openai", model: "gpt-6-sol" }, [rolling(6)], settings);
    expect((await client.invoke("Roll")).tool_calls).toMatchObject(rolling(6).toolCalls);
    expect(server.requests).toMatchObject([
      {
        path: "/v1/responses",
        tools: [{ name: "roll" }],
        body: { reasoning: { effort: "high" }, service_tier: "flex", store: false },
      },
    ]);
  });

  it.each([
    ["gpt-5.6", {}, "responses"],
    ["openai/gpt-6-luna", {}, "responses"],
    ["gpt-5.2-pro", {}, "responses"],
    ["gpt-5.1-codex-mini", {}, "responses"],
    ["gpt-5.4", { reasoningEffort: "low" }, "responses"],
    ["gpt-5.4", {}, "completions"],
    ["gpt-35-turbo", {}, "completions"],
    ["gpt-4o", {}, "completions"],
    ["gpt-oss-120b", {}, "completions"],
    ["gpt-4.1-mini", { api: "responses" }, "responses"],
    ["gpt-6-luna", { api: "chat-completions" }, "completions"],
  ])("%s with %j goes to %s, with its tools", async (name, model, api) => {
    const { server, client } = await strict({ model: name }, ["Hello"], { tools: [roll], model });
    await client.invoke("Hi");
    expect(server.requests).toMatchObject([{ path: expect.stringContaining(api), tools: [{ name: "roll" }] }]);
  });

  it("a model behind an alias moves to Responses at its first refusal, unless model.api says otherwise", async () => {
    const output = [{ type: "message", content: [{ type: "output_text", text: "Hello" }] }];
    const answer = (_body, path) =>
      path.endsWith("responses")
        ? [200, { type: "response.completed", response: { status: "completed", output } }]
        : [
            400,
            {
              error: {
                message: "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.",
              },
            },
          ];
    const { client, requests } = await handWritten(answer);
    expect((await client.batch(["a", "b"], { concurrency: 1 })).map(({ text }) => text)).toEqual(["Hello", "Hello"]);
    expect(requests.map(({ path }) => path)).toEqual(["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
    await expect((await handWritten(answer, { api: "chat-completions" })).client.invoke("a")).rejects.toThrow(
      "HTTP 400",
    );
  });

  it("a gateway with no Responses API is spoken to in Chat Completions", async () => {
    const answer = (_body, path) =>
      path.endsWith("responses") ? [404, "Not Found"] : [200, delta({ content: "Hello" }, "stop")];
    expect((await (await handWritten(answer, { model: "gpt-6-luna" })).client.invoke("Hi")).text).toBe("Hello");
  });

  it("an organization that may not stream gets whole replies", async () => {
    const whole = { choices: [{ message: { content: "Hello" }, finish_reason: "stop" }] };
    const refusal = { error: { message: "Your organization must be verified to stream this model." } };
    const { client } = await handWritten(({ stream }) => (stream ? [400, refusal] : [200, whole]));
    expect((await client.invoke("Hi")).text).toBe("Hello");
  });
});

describe("Azure", () => {
  it.each(["", "/", "/openai", "/openai/v1/"])("is reached at its endpoint%s, with its own key header", async (end) => {
    const { server } = await strict({ provider: "azure", apiKey: "azure-key-0123" }, ["Hello"]);
    const env = {
      MODEL: "azure:gpt-6-luna",
      AZURE_OPENAI_ENDPOINT: server.url + end,
      AZURE_OPENAI_API_KEY: "azure-key-0123",
    };
    await new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv({ env }) }).invoke("Hi");
    expect(server.requests).toMatchObject([{ path: "/openai/v1/responses", headers: { "api-key": "azure-key-0123" } }]);
  });

  it("says that a prompt was filtered", async () => {
    const { client } = await handWritten(() => [400, { error: { code: "content_filter", message: "Filtered." } }]);
    await expect(client.invoke("Hi")).rejects.toMatchObject({ code: "model_filtered" });
  });
});

it.each([
  [{ provider: "openai", model: "gpt-4.1-mini" }, { seed: 7 }, { temperature: 0.2, seed: 7, max_tokens: 900 }],
  [
    { model: "gpt-6-luna" },
    { text: { verbosity: "low" } },
    { temperature: 0.2, max_output_tokens: 900, text: { verbosity: "low" } },
  ],
  [{ provider: "anthropic", model: "claude-haiku-4-5" }, { top_k: 5 }, { temperature: 0.2, max_tokens: 900, top_k: 5 }],
  [
    { provider: "google" },
    { generationConfig: { topK: 5 } },
    { generationConfig: { temperature: 0.2, maxOutputTokens: 900, topK: 5 } },
  ],
  [
    { provider: "ollama" },
    { top_k: 5, keep_alive: "1h" },
    { keep_alive: "1h", options: { temperature: 0.2, num_predict: 900, num_ctx: 5000, top_k: 5 } },
  ],
])(
  "%j gets the temperature, output limit, options and headers in its own names",
  async (serverOptions, options, body) => {
    const model = {
      temperature: 0.2,
      maxOutputTokens: 900,
      contextWindow: 5000,
      options,
      headers: { "X-Team": "secret-radio" },
    };
    const { server, client, chatModelConfig } = await strict(serverOptions, ["Hello"], { model });
    await client.invoke("Hi");
    expect(server.requests).toMatchObject([{ body, headers: { "x-team": "secret-radio" } }]);
    expect(inspect(chatModelConfig) + JSON.stringify(chatModelConfig)).not.toContain("secret-radio");
  },
);

it("gives the output limit under its other name when a server refuses the first", async () => {
  const refusal = { error: { message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." } };
  const answer = (body) => (body.max_tokens ? [400, refusal] : [200, delta({ content: "Hello" }, "stop")]);
  const { client, requests } = await handWritten(answer, { maxOutputTokens: 900 });
  await client.invoke("Hi");
  expect(requests[1].body.max_completion_tokens).toBe(900);
});

it("gives Gemini a schema's limits whole", async () => {
  const schema = z.object({
    sides: z.number().positive(),
    kind: z.literal("x"),
    tags: z.record(z.string(), z.int()).nullable(),
  });
  const { server, client } = await strict({ provider: "google" }, ["Hello"]);
  await client.invoke("Hi", { tools: [tool(() => "", { name: "roll", description: "Rolls.", schema })] });
  expect(server.requests[0].tools[0].parameters.properties).toMatchObject({
    sides: { exclusiveMinimum: 0 },
    kind: { const: "x" },
  });
});

it.each(["openai", "azure", "anthropic", "google", "mistral", "nvidia"])(
  "%s takes schemas as MCP servers write them",
  async (provider) => {
    const list = {
      type: "object",
      properties: { rows: { type: "array" }, pair: z.toJSONSchema(z.tuple([z.int(), z.int()])) },
    };
    const tools = [{ type: "object" }, list].map((schema, index) =>
      tool(() => "", { name: `tool_${index}`, description: "Does.", schema }),
    );
    const { client } = await strict({ provider }, ["Hello"]);
    expect((await client.invoke("Hi", { tools })).text).toBe("Hello");
  },
);

it.each([
  { provider: "mistral" },
  { provider: "anthropic" },
  { provider: "openai" },
  { provider: "openai", model: "gpt-4.1-mini" },
])("%j takes a history with ids of any kind, and a user's message after a result", async (options) => {
  const id = `functions.roll:${"0".repeat(70)}`;
  const call = new AIMessage({ content: "", tool_calls: [{ id, name: "roll", args: { sides: 6 } }] });
  const { client } = await strict(options, [rolling(6), "Six."], { tools: [roll] });
  await rolled(client);
  const history = [new HumanMessage("Roll"), call, new ToolMessage("Six", id)];
  expect((await client.invoke("What was it?", { history })).text).toBe("Six.");
});

describe("in config.yaml", () => {
  const env = {
    MODEL: "openai:a",
    BASE_URL: "http://localhost:1/v1",
    OPENAI_API_KEY: "sk-gateway",
    ANTHROPIC_API_KEY: "sk-claude",
  };

  it("a fallback shares the server, key and headers only when it names no provider or address", () => {
    const fallbacks = [
      { name: "b" },
      { name: "anthropic:c" },
      { name: "d", baseUrl: "http://localhost:2", apiKey: "sk-own" },
    ];
    const config = ChatModelClientConfig.fromEnv({
      env,
      model: { headers: { a: "b" }, temperature: 1, timeout: 9, fallbacks },
    });
    expect(
      config.fallbacks.map((f) => [f.provider, f.model, f.baseUrl, f.apiKey, f.headers, f.temperature, f.timeoutMs]),
    ).toEqual([
      ["openai", "b", env.BASE_URL, "sk-gateway", { a: "b" }, undefined, 9000],
      ["anthropic", "c", undefined, "sk-claude", {}, undefined, 9000],
      ["openai", "d", "http://localhost:2", "sk-own", {}, undefined, 9000],
    ]);
  });

  it("another provider's key, headers and options are not sent to the one that the environment picks", () => {
    const model = {
      provider: "google",
      name: "g",
      apiKey: "google-key",
      headers: { a: "b" },
      options: { c: 1 },
      fallbacks: [{ name: "h" }],
    };
    const { apiKey, headers, options, fallbacks } = ChatModelClientConfig.fromEnv({ env, model });
    expect([apiKey, headers, options, fallbacks]).toEqual(["sk-gateway", {}, undefined, []]);
  });

  it.each([
    [{}, { fallbacks: [{ name: "google:g" }] }, /fallback g cannot be used.*GOOGLE_API_KEY/],
    [{}, { headers: { "x-key": "a\nb" } }, /header "x-key" has a character/],
    [{ MODEL: "anthropic:c" }, { api: "responses" }, /one API only/],
    [{ MODEL: "azure:d", BASE_URL: "" }, {}, /Set AZURE_OPENAI_ENDPOINT/],
    [{ MODEL: "azure:d", BASE_URL: "https://x.openai.azure.com" }, {}, /Set AZURE_OPENAI_API_KEY/],
  ])("%j with %j is refused at the start", (more, model, message) => {
    expect(() => ChatModelClientConfig.fromEnv({ env: { ...env, ...more }, model })).toThrow(message);
  });
});

describe("the tool choice", () => {
  const choiceIn = ({ body }) => body.tool_choice ?? body.toolConfig?.functionCallingConfig.mode;

  it.each([
    ["openai", "none", "required"],
    ["azure", "none", "required"],
    ["deepseek", "none", undefined],
    ["anthropic", { type: "none" }, undefined],
    ["google", "NONE", "ANY"],
    ["ollama", undefined, undefined],
  ])("of %s is %j for text, %j for a structure, and else left out", async (provider, none, forced) => {
    const answer = { toolCalls: [{ name: "respond", args: { sides: 6 } }] };
    const { server, client } = await strict({ provider }, ["Hello", answer, "Hello", "Hello"]);
    await client.invoke("Hi", { tools: [roll], toolChoice: "none" });
    await client.invokeStructured("Hi", z.object({ sides: z.number() }));
    await client.invoke("Hi", { tools: [roll], toolChoice: "auto" });
    await client.invoke("Hi", { toolChoice: "none" });
    expect(server.requests.map(choiceIn)).toEqual([none, forced, undefined, undefined]);
  });

  it("is none for Anthropic when only the history has tools, and such a call pays for no cache", async () => {
    const { server, client } = await strict({ provider: "anthropic" }, [rolling(6), "Six"]);
    await client.invoke(await rolled(client));
    const [offered, notOffered] = server.requests.map(({ body }) => body);
    expect(offered).toHaveProperty("cache_control");
    expect(notOffered).toMatchObject({ tools: [{ name: "roll" }], tool_choice: { type: "none" } });
    expect(notOffered).not.toHaveProperty("cache_control");
  });
});
