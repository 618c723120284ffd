import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { ChatModelClientConfig } from "../src/index.js";

const KEY = "sk-secret-0123456789";
const file = { provider: "openai", name: "from-file", baseUrl: "http://localhost:1/v1", timeout: 5, maxRetries: 0 };

describe("ChatModelClientConfig.fromEnv", () => {
  it.each([
    [
      { MODEL: "openai:gpt-4.1", OPENAI_API_KEY: KEY },
      { provider: "openai", model: "gpt-4.1", apiKey: KEY },
    ],
    [
      { MODEL: "qwen3:0.6b", MODEL_PROVIDER: "Ollama" },
      { provider: "ollama", model: "qwen3:0.6b" },
    ],
    [
      { MODEL: "ollama:qwen3:0.6b", MODEL_PROVIDER: "" },
      { provider: "ollama", model: "qwen3:0.6b" },
    ],
    [
      { MODEL: "deepseek:7b", MODEL_PROVIDER: "ollama" },
      { provider: "ollama", model: "deepseek:7b" },
    ],
    [
      { MODEL: "nvidia:meta/llama", API_KEY: KEY },
      { model: "meta/llama", apiKey: KEY },
    ],
    [{ MODEL: "google:gemini", GOOGLE_API_KEY: " ", GEMINI_API_KEY: KEY }, { apiKey: KEY }],
    [
      { MODEL: "openai:m", BASE_URL: "http://localhost:1/v1/" },
      { baseUrl: "http://localhost:1/v1", apiKey: undefined },
    ],
  ])("reads %j", (env, expected) => {
    expect(ChatModelClientConfig.fromEnv({ env })).toMatchObject({ timeoutMs: 120_000, maxRetries: 2, ...expected });
  });

  it.each([
    [{ MODEL: "" }, { model: "from-file", baseUrl: file.baseUrl, timeoutMs: 5000, maxRetries: 0 }],
    [{ BASE_URL: "/" }, { baseUrl: file.baseUrl }],
    [{ MODEL: "other" }, { provider: "openai", model: "other", baseUrl: file.baseUrl }],
    [{ BASE_URL: "http://localhost:2" }, { model: "from-file", baseUrl: "http://localhost:2" }],
    [
      { MODEL: "anthropic:claude", ANTHROPIC_API_KEY: KEY },
      { provider: "anthropic", baseUrl: undefined },
    ],
  ])("puts %j over config.yaml", (env, expected) => {
    expect(ChatModelClientConfig.fromEnv({ env, model: file })).toMatchObject(expected);
  });

  it.each([
    [{ OPENAI_API_KEY: KEY }, "No model is configured. Set MODEL"],
    [{ MODEL: "qwen3:0.6b" }, "names no known provider. Set MODEL_PROVIDER"],
    [{ MODEL: "m", MODEL_PROVIDER: "constructor" }, '"constructor" is unknown'],
    [{ MODEL: "anthropic:m", MODEL_PROVIDER: "openai" }, "Remove one of them"],
    [{ MODEL: "ollama:" }, "name is empty"],
    [{ MODEL: "anthropic:m", OPENAI_API_KEY: KEY }, "needs a key. Set ANTHROPIC_API_KEY"],
    [{ MODEL: "openai:m", OPENAI_API_KEY: "<your-api-key>" }, "OPENAI_API_KEY is still a placeholder"],
    [{ MODEL: "openai:m", OPENAI_API_KEY: "sk-..." }, "placeholder"],
    [{ MODEL: "openai:m", OPENAI_API_KEY: "YOUR_API_KEY_HERE" }, "placeholder"],
    [{ MODEL: "openai:m", OPENAI_API_KEY: `${KEY}\nmore` }, "line break"],
    [{ MODEL: "openai:m", BASE_URL: "localhost:8080" }, "not an http or https address"],
    [{ MODEL: "openai:m", BASE_URL: `http://me:${KEY}@localhost` }, "holds credentials"],
  ])("refuses %j", async (env, message) => {
    const error = await (async () => ChatModelClientConfig.fromEnv({ env }))().catch((error) => error);
    expect(error).toMatchObject({ code: "model_config", message: expect.stringContaining(message) });
    expect(inspect(error)).not.toContain(KEY);
  });

  it.each([
    [{ timeoutMs: 0 }, "above 0"],
    [{ maxRetries: 1.5 }, "whole number"],
    [{ reasoningEffort: "low" }, "takes no reasoning effort"],
  ])("refuses the fields %j", (fields, message) => {
    expect(() => new ChatModelClientConfig({ provider: "ollama", model: "m", ...fields })).toThrow(message);
  });

  it("never prints its key", () => {
    const config = new ChatModelClientConfig({ provider: "openai", model: "gpt", apiKey: KEY });
    const printed = JSON.stringify(config) + inspect(config, { showHidden: true }) + inspect({ ...config });
    expect(printed).toContain("gpt");
    expect(printed).not.toContain(KEY);
  });

  it("counts only a model's name as configured", () => {
    const env = { MODEL: " ", MODEL_PROVIDER: "openai", OPENAI_API_KEY: KEY };
    expect(ChatModelClientConfig.isConfigured({ env })).toBe(false);
    expect(ChatModelClientConfig.isConfigured({ env, model: { name: "m" } })).toBe(true);
    expect(ChatModelClientConfig.isConfigured({ env: { MODEL: "unusable" } })).toBe(true);
  });
});
