import { describe, expect, it } from "vitest";
import { startModelServer } from "../src/index.js";
import { expectRefusal, post, start, words } from "./provider-rig.js";

const messages = [{ role: "user", content: words(11) }];
const LONG = {
  chat: { messages },
  anthropic: { messages },
  ollama: { messages, truncate: false },
  responses: { input: words(11) },
  google: { contents: [{ parts: [{ text: words(11) }] }] },
};

describe.each([
  ["openai", "chat", "openai /v1 OPENAI", 401, "maximum context length is 10", 429, "insufficient_quota"],
  ["azure", "responses", "azure /openai/v1 AZURE_OPENAI", 401, "exceeds the context window", 429, "insufficient_quota"],
  ["deepseek", "chat", "deepseek /v1 DEEPSEEK", 401, "you requested 11", 402, "Insufficient Balance"],
  ["gemini-compatible", "chat", "openai /v1beta/openai OPENAI", 400, "token count (11)", 429, "PerDay"],
  ["mistral", "chat", "openai /v1 OPENAI", 401, "too large for model", 429, "capacity exceeded"],
  ["openrouter", "chat", "openai /api/v1 OPENAI", 401, "endpoint's maximum", 402, "Insufficient credits"],
  ["nvidia", "chat", "nvidia /v1 NVIDIA", 403, "11 input tokens", 402, "credits expired"],
  ["llama.cpp", "chat", "openai /v1 OPENAI", 401, "available context size", 429, "insufficient_quota"],
  ["anthropic", "anthropic", "anthropic  ANTHROPIC", 401, "11 tokens > 10", 429, "enforced_spend_limit_reached"],
  ["google", "google", "google  GOOGLE", 400, "token count (11)", 429, "PerDay"],
  ["ollama", "ollama", "ollama  OLLAMA", 401, "longer than the context", 429, "usage limit"],
])("%s", (provider, api, settings, wrongKey, overflow, quotaStatus, quota) => {
  it("gives the variables for an agent", async () => {
    const [name, path, key] = settings.split(" ");
    const { env, url } = await start([], { provider, model: "m", apiKey: "secret" });
    expect(env).toEqual({ MODEL: "m", MODEL_PROVIDER: name, BASE_URL: url + path, [`${key}_API_KEY`]: "secret" });
  });

  it("refuses a wrong key", () => expectRefusal({ provider, apiKey: "other" }, api, "", {}, wrongKey));

  it("needs a key, unless it is local", async () => {
    const response = await post(await start(["Yes"], { provider }), api, {}, { "anthropic-version": "2023-06-01" });
    expect(["ollama", "llama.cpp"].includes(provider) ? [200] : [401, 403]).toContain(response.status);
  });

  it("refuses a long prompt", () => expectRefusal({ provider, contextWindow: 10 }, api, overflow, LONG[api]));

  it("serves no other API", () =>
    expectRefusal({ provider }, api === "ollama" ? "chat" : "ollama", "No model API", {}, 404));

  it("runs out of quota, which is not a refusal", async () => {
    const server = await start([{ error: { quota: true } }], { provider });
    const response = await post(server, api);
    expect([response.status, await response.text()]).toEqual([quotaStatus, expect.stringContaining(quota)]);
    expect(server.refusals).toEqual([]);
  });
});

it("takes Azure's key from its own header", async () => {
  const server = await start(["Yes"], { provider: "azure", apiKey: "secret" });
  expect((await post(server, "chat", {}, { "api-key": "secret" })).status).toBe(200);
});

it.each([
  ["the model's limit", { maxOutputTokens: 2 }, {}, "a b", "length"],
  ["the caller's limit", { provider: "mistral" }, { max_tokens: 1 }, "a", "length"],
  ["no limit, on the lenient server", {}, { max_tokens: 1 }, "a b c", "stop"],
])("writes up to %s", async (_what, options, change, content, finish_reason) => {
  const { choices } = await (await post(await start(["a b c"], options), "chat", change)).json();
  expect(choices).toMatchObject([{ message: { content }, finish_reason }]);
});

it("names the providers when it is given an unknown one", async () => {
  await expect(startModelServer([], { provider: "claude" })).rejects.toThrow("Use one of: openai, azure");
});
