import { ScriptedModel } from "@bradk/testing";
import { AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { expect, it } from "vitest";
import { ChatModelClient } from "../src/index.js";
import { roll, rolled, rolling, runnerOf, strict } from "./rig.js";

const PRICE = { input: 1e6, output: 10e6, cachedInput: 0.1e6 };

async function billOf(client, name, price = PRICE) {
  const runner = await runnerOf(async (query) => (await client.invoke(query)).text, { prices: { [name]: price } });
  return (await runner.run("Hi")).usage.byModel[name];
}

it.each(["openai", "deepseek", "gemini-compatible", "openrouter", "anthropic", "google"])(
  "%s's counts are billed once, however many chunks repeat them",
  async (provider) => {
    const usage = { inputTokens: 1000, outputTokens: 50, cachedTokens: 900, reasoningTokens: 20 };
    const { server, client } = await strict({ provider }, [{ text: "one two three four five", usage }]);
    const bill = await billOf(client, server.env.MODEL);
    expect(bill).toMatchObject({ inputTokens: 1000, outputTokens: 50, cachedTokens: 900, cost: 100 + 90 + 500 });
  },
);

it.each([
  ["anthropic", PRICE, 100 + 30 + 600 * 1.25 + 10],
  ["anthropic", { ...PRICE, "cache-write": 2e6 }, 100 + 30 + 600 * 2 + 10],
  ["openai", PRICE, 100 + 30 + 600 * 1.25 + 10],
])("a write to %s's cache has a price of its own (%#)", async (provider, price, cost) => {
  const usage = { inputTokens: 1000, outputTokens: 1, cachedTokens: 300, cacheWriteTokens: 600 };
  const { server, client } = await strict({ provider }, [{ text: "Hi", usage }]);
  expect(await billOf(client, server.env.MODEL, price)).toMatchObject({
    inputTokens: 1000,
    cacheWriteTokens: 600,
    cost,
  });
});

it("Claude's cache is written and then read in a tool loop, and left alone by a single call", async () => {
  const systemInstructions = "rule ".repeat(2000);
  const { client } = await strict({ provider: "anthropic" }, ["Hello.", rolling(6), "Six."], { systemInstructions });
  const cached = ({ usage_metadata: { input_token_details: used } }) => [
    used.cache_creation >= 2000,
    used.cache_read >= 2000,
  ];
  expect(cached(await client.invoke("Hi"))).toEqual([false, false]);
  const conversation = await rolled(client);
  expect(cached(conversation[1])).toEqual([true, false]);
  expect(cached(await client.invoke(conversation, { tools: [roll] }))).toEqual([false, true]);
});

it("what a failed attempt has reported is billed", async () => {
  const usage = { inputTokens: 1000, outputTokens: 5 };
  const script = [
    { text: "a b c", usage, error: { status: 529, afterTokens: 1 } },
    { text: "Whole", usage },
  ];
  const { server, client } = await strict({ provider: "anthropic" }, script);
  expect([(await billOf(client, server.env.MODEL)).inputTokens, client.usage.inputTokens]).toEqual([2000, 2000]);
});

it("a cached count that a LangChain model repeats in each chunk is billed once", async () => {
  const chatModel = new ScriptedModel([]);
  chatModel._streamResponseChunks = async function* () {
    for (const input_tokens of [1000, 0, 0]) {
      const usage_metadata = {
        input_tokens,
        output_tokens: 1,
        total_tokens: input_tokens + 1,
        input_token_details: { cache_read: 900 },
      };
      yield new ChatGenerationChunk({ text: "a", message: new AIMessageChunk({ content: "a", usage_metadata }) });
    }
  };
  expect(await billOf(new ChatModelClient({ chatModel }), "ScriptedModel")).toMatchObject({
    cachedTokens: 900,
    cost: 220,
  });
});
