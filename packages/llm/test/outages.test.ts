import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import { describe, expect, it } from "vitest";
import { ChatModelClient } from "../src/index.js";
import { PROVIDERS, runnerOf, strict, watch } from "./rig.js";

const failing = { text: "Half of it", error: { status: 500, afterTokens: 2 } };

describe.concurrent.each(PROVIDERS)("%s", (provider) => {
  // Each takes longer than the time-out, and is never silent for a tenth of it.
  it.for([
    ["writes", { text: "word ".repeat(40).trim(), tokenDelayMs: 40 }],
    ["only pings or thinks", { text: "Done.", pingMs: 1600 }],
  ])("a blocking call outlasts the time-out while the model %s", async ([, reply], { expect, onTestFinished }) => {
    const { server, client } = await strict({ provider }, [reply], { timeoutMs: 1200, maxRetries: 0 }, onTestFinished);
    expect([(await client.invoke("Hi")).text, server.requests.length]).toEqual([reply.text, 1]);
  });

  it("an error inside a stream is retried, and its text is not part of the answer", async ({
    expect,
    onTestFinished,
  }) => {
    const { client } = await strict({ provider }, [failing, "All of it."], {}, onTestFinished);
    const runner = await runnerOf(async (query) => (await client.invoke(query)).text);
    expect(await watch(runner.stream("Hi"))).toMatchObject({
      all: "Half ofAll of it.",
      live: "All of it.",
      content: "All of it.",
    });
  });
});

it.each(["openai", "azure", "deepseek", "gemini-compatible", "openrouter", "anthropic", "google"])(
  "%s is not asked again once the quota is spent",
  async (provider) => {
    const { server, client } = await strict({ provider }, () => ({ error: { quota: true } }));
    await expect(client.invoke("Hi")).rejects.toThrow("quota is spent");
    expect(server.requests).toHaveLength(1);
  },
);

it.each([
  [
    "openai",
    ({ baseUrl }) => new ChatOpenAI({ model: "gpt-4.1-mini", apiKey: "sk-any", configuration: { baseURL: baseUrl } }),
  ],
  ["anthropic", ({ url, env }) => new ChatAnthropic({ model: env.MODEL, apiKey: "sk-any", anthropicApiUrl: url })],
])("an error inside the stream of a LangChain model of %s is retried too", async (provider, modelOf) => {
  const { server } = await strict({ provider }, [failing, "All of it."]);
  expect((await new ChatModelClient({ chatModel: modelOf(server) }).invoke("Hi")).text).toBe("All of it.");
});

it("text that has gone to onToken is taken back through onRestart, and otherwise ends the retries", async () => {
  const { server, client } = await strict({ provider: "deepseek" }, [failing, "All.", failing]);
  const seen = [];
  const onToken = (text) => seen.push(text);
  await client.invoke("Hi", { onToken, onRestart: () => seen.push("|") });
  await expect(client.invoke("Hi", { onToken })).rejects.toMatchObject({ code: "model_error" });
  expect([seen.join(""), server.requests.length]).toEqual(["Half of|All.Half of", 3]);
});
