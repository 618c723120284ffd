import { IncompleteReplyError } from "@bradk/core";
import { ScriptedModel, startModelServer } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { PROVIDERS, strict } from "./rig.js";

async function start(provider, script) {
  const server = await startModelServer(script);
  onTestFinished(() => server.close());
  const chatModelConfig = new ChatModelClientConfig({ provider, model: "m", baseUrl: server.baseUrl, maxRetries: 1 });
  return { server, client: new ChatModelClient({ chatModelConfig }) };
}

const completion = (finish_reason, said) => ({
  choices: [{ message: said, delta: said, finish_reason }],
  usage: { prompt_tokens: 5, completion_tokens: 2, total_tokens: 7 },
});
const candidate = (finishReason, text?) => ({
  candidates: [{ finishReason, content: text && { role: "model", parts: [{ text }] } }],
  usageMetadata: { promptTokenCount: 5, candidatesTokenCount: 2, totalTokenCount: 7 },
});

describe.each(["streamed", "whole"])("a %s reply", (mode) => {
  const options = mode === "streamed" ? { onToken() {} } : {};
  const raw = (body) => ({ raw: mode === "streamed" ? `data: ${JSON.stringify(body)}\n\n` : JSON.stringify(body) });

  it.each([
    ["openai", completion("content_filter", { content: "The first half" })],
    ["google", candidate("RECITATION", "The first half")],
    ["google", candidate("SAFETY")],
    ["google", { ...candidate(""), candidates: undefined, promptFeedback: { blockReason: "OTHER" } }],
  ])("that %s's filter stopped fails at once, and is counted (%#)", async (provider, body) => {
    const { server, client } = await start(provider, () => raw(body));
    await expect(client.invoke("Hi", options)).rejects.toMatchObject({
      code: "model_filtered",
      message: expect.stringContaining("content filter"),
    });
    expect([server.requests.length, client.usage.totalTokens]).toEqual([1, 7]);
  });

  it.each([
    ["deepseek", completion("insufficient_system_resource", { role: "assistant", content: "" })],
    ["openai", completion("error", { content: "" })],
    ["openai", { error: { code: 502, message: "The upstream failed." } }],
    ["google", candidate("MALFORMED_FUNCTION_CALL")],
  ])("that %s gave up on, with HTTP 200, is tried again (%#)", async (provider, body) => {
    const { client } = await start(provider, [raw(body), "Whole."]);
    expect((await client.invoke("Hi", options)).text).toBe("Whole.");
  });

  it("that Google cut off before any text says so", async () => {
    const { client } = await start("google", [raw(candidate("MAX_TOKENS"))]);
    await expect(client.invoke("Hi", options)).rejects.toMatchObject({ code: "model_truncated" });
  });
});

describe.each(PROVIDERS)("%s", (provider) => {
  // Ollama has no filter, and only OpenAI's formats and Anthropic mark a refusal.
  const endings = [
    ["length", "model_truncated"],
    ["out_of_cheese", "model_incomplete"],
    ...(/ollama|anthropic/.test(provider) ? [] : [["filtered", "model_filtered"]]),
    ...(/ollama|google/.test(provider) ? [] : [["refusal", "model_refused"]]),
  ];
  it.each(endings)("a reply that ends with %s is asked for once, billed, and fails as %s", async (ending, code) => {
    const { server, client } = await strict({ provider }, () => ({ text: "The first half", ending }));
    const error = await client.invoke("Hi").catch((error) => error);
    expect(error).toBeInstanceOf(IncompleteReplyError);
    expect(error.code).toBe(code);
    if (ending === "refusal") expect(error.message).toContain("The first half");
    else expect(error.reply.text).toBe("The first half");
    expect([server.requests.length, client.usage.totalTokens]).toEqual([1, server.usage.totalTokens]);
  });
});

it("gives Claude room for a long reply, and takes an older model's own limit from its refusal", async () => {
  const { server, client } = await strict({ provider: "anthropic" }, ["word ".repeat(5000)]);
  expect((await client.invoke("Write")).text).toHaveLength(25_000);
  expect(server.requests[0].body.max_tokens).toBe(64_000);

  const older = await strict({ provider: "anthropic", maxOutputTokens: 8192 }, ["One.", "Two."]);
  await older.client.batch(["a", "b"], { concurrency: 1 });
  expect(older.server.requests.map(({ body }) => body.max_tokens)).toEqual([64_000, 8192, 8192]);
});

it("gives Ollama a context that holds a long prompt whole", async () => {
  const { server, client } = await strict({ provider: "ollama" }, ["Read."]);
  const text = `Start ${"word ".repeat(9000)}end`;
  await client.invoke(text);
  expect(server.requests[0].messages.at(-1).text).toBe(text);
});

/** A LangChain model whose every reply has these fields. */
function endingWith(fields, script) {
  const chatModel = Object.assign(new ScriptedModel(script), { disableStreaming: true });
  const generate = chatModel._generate.bind(chatModel);
  chatModel._generate = async (...args) => {
    const result = await generate(...args);
    Object.assign(result.generations[0].message, fields);
    return result;
  };
  return new ChatModelClient({ chatModel });
}

it.each([
  [{ response_metadata: { finish_reason: "length" } }, "model_truncated"],
  [{ response_metadata: { finishReason: "MAX_TOKENS" } }, "model_truncated"],
  [{ response_metadata: { done_reason: "length" } }, "model_truncated"],
  [{ response_metadata: { incomplete_details: { reason: "max_output_tokens" } } }, "model_truncated"],
  [{ additional_kwargs: { stop_reason: "max_tokens" } }, "model_truncated"],
  [{ additional_kwargs: { stop_reason: "refusal" } }, "model_refused"],
  [{ response_metadata: { incomplete_details: { reason: "content_filter" } } }, "model_filtered"],
  [{ response_metadata: { finishReason: "OTHER" } }, "model_incomplete"],
])("a LangChain model's reply that ends as %j is no answer, structured or not", async (fields, code) => {
  const client = endingWith(fields, () => ({ toolCalls: [{ name: "respond", args: {} }] }));
  await expect(client.invoke("Hi")).rejects.toMatchObject({ code });
  const schema = z.object({ faults: z.array(z.string()).default([]) });
  await expect(client.invokeStructured("Hi", schema)).rejects.toMatchObject({ code });
});
