import { Agent } from "@bradk/prebuilt";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent } from "langchain";
import { describe, expect, test } from "vitest";
import { calling, counted, modelServer, scratchDatabase, serve, streamed } from "./rig.js";

const chatOpenAI =
  (fields) =>
  ({ baseUrl }) =>
    new ChatOpenAI({ ...fields, apiKey: "sk-any", configuration: { baseURL: baseUrl } });
const SERVED = {
  "an Agent": ["openai", (_server, tools) => new Agent({ tools })],
  ...Object.fromEntries(
    [
      ["Chat Completions", "openai", chatOpenAI({ model: "gpt-4.1-mini" })],
      ["Responses", "openai", chatOpenAI({ model: "gpt-4.1-mini", useResponsesApi: true })],
      [
        "Anthropic",
        "anthropic",
        ({ url }) => new ChatAnthropic({ model: "claude-haiku-4-5", apiKey: "sk-any", anthropicApiUrl: url }),
      ],
    ].map(([name, provider, modelOf]) => [
      `createAgent on ${name}`,
      [provider, (server, tools) => createAgent({ model: modelOf(server), tools })],
    ]),
  ),
};

describe.each(Object.keys(SERVED))("%s", (name) => {
  const [provider, graphOf] = SERVED[name];

  async function outcomes(reply) {
    const model = await modelServer(() => reply, { provider });
    const apply = counted("apply", () => "Done");
    const { client } = await serve(graphOf(model, [apply]), model.env);
    const tasks = [await client.send("Go"), await streamed(client, "Go")];
    expect([tasks.map(({ state }) => state), apply.calls]).toEqual([["failed", "failed"], []]);
    return { model, tasks, codes: tasks.map(({ metadata }) => metadata.error.code) };
  }

  test.each([
    ["length", "model_truncated"],
    ["out_of_cheese", "model_incomplete"],
    ...(provider === "openai" ? [["filtered", "model_filtered"]] : []),
  ])("fails a reply that ends with %s as %s", async (ending, code) => {
    expect((await outcomes({ text: "The first half", ending })).codes).toEqual([code, code]);
  });

  test("runs no call of a reply that was cut off", async () => {
    expect((await outcomes({ ...calling(["apply", "a"]), ending: "length" })).codes).toEqual([
      "model_truncated",
      "model_truncated",
    ]);
  });

  test("asks once for a reply that is a refusal, and says so", async () => {
    const { model, tasks } = await outcomes({ text: "I cannot help with that.", ending: "refusal" });
    expect(model.requests).toHaveLength(2);
    // LangChain's Chat Completions model keeps none of a refusal's words.
    const words = name.endsWith("Chat Completions") ? /refused/ : /refused.*I cannot help with that/;
    for (const { statusText } of tasks) expect(statusText).toMatch(words);
  });
});

test("a message too long for the model fails before any tool runs, and the conversation goes on", async () => {
  const model = await modelServer([calling(["apply", "a"]), "Done."], { provider: "anthropic", contextWindow: 1500 });
  const apply = counted("apply", () => "Done");
  const { client } = await serve(new Agent({ tools: [apply] }), model.env);
  const failed = await client.send("word ".repeat(2000), { contextId: "c" });
  expect([failed.metadata.error.code, apply.calls]).toEqual(["context_overflow", []]);
  expect((await client.send("Shorter", { contextId: "c" })).text).toBe("Done.");
});

test("the stored history stays whole, so a larger model is shown all of it", async () => {
  const model = await modelServer(() => "Noted.", { provider: "openai" });
  const persistence = scratchDatabase();
  const small = await serve(new Agent(), model.env, { persistence, model: { "context-window": 1000 } });
  for (const turn of [1, 2, 3, 4]) await small.client.send(`Turn ${turn} ${"word ".repeat(400)}`, { contextId: "c" });
  await small.close();
  const task = await (await serve(new Agent(), model.env, { persistence })).client.send("And?", { contextId: "c" });
  expect(model.requests.slice(-2).map(({ messages }) => messages.length)).toEqual([1, 9]);
  expect([JSON.stringify(model.requests.at(-1).body).includes("left out"), task.metadata.context_trimmed]).toEqual([
    false,
    undefined,
  ]);
});
