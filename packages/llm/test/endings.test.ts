import { ScriptedModel, startModelServer } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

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
      code: "model_output",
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
    expect((await client.invoke("Hi", options)).response_metadata.finish_reason).toBe("length");
  });
});

/** A model whose every reply has these fields. */
function endingWith(fields, script) {
  const chatModel = new ScriptedModel(script);
  const generate = chatModel._generate.bind(chatModel);
  chatModel._generate = async (...args) => {
    const result = await generate(...args);
    Object.assign(result.generations[0].message, fields);
    return result;
  };
  return new ChatModelClient({ chatModel });
}

it.each([
  { response_metadata: { finish_reason: "length" } },
  { response_metadata: { finishReason: "MAX_TOKENS" } },
  { response_metadata: { done_reason: "length" } },
  { response_metadata: { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } } },
  { additional_kwargs: { stop_reason: "max_tokens" } },
])("a reply cut off as %j has the finish reason length, and is no structured answer", async (fields) => {
  const client = endingWith(fields, () => ({ toolCalls: [{ name: "respond", args: {} }] }));
  expect((await client.invoke("Hi")).response_metadata.finish_reason).toBe("length");
  await expect(client.invokeStructured("Hi", z.object({ faults: z.array(z.string()).default([]) }))).rejects.toThrow(
    "ran out of tokens",
  );
});

it.each([
  { additional_kwargs: { stop_reason: "refusal" } },
  { response_metadata: { status: "incomplete", incomplete_details: { reason: "content_filter" } } },
])("a reply stopped as %j fails", async (fields) => {
  await expect(endingWith(fields, ["The first half"]).invoke("Hi")).rejects.toThrow("content filter");
});
