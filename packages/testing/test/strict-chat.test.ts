import OpenAI from "openai";
import { describe, expect, it } from "vitest";
import { collect, expectRefusal, PNG, post, ROLLS, SCHEMA, start } from "./provider-rig.js";

const user = { role: "user", content: "Hi" };
const said = { role: "assistant", content: "Hello" };
const tool = (fields = {}) => ({ type: "function", function: { name: "roll", parameters: SCHEMA, ...fields } });
const tools = [tool()];
const call = (fields = {}) => ({
  id: "abcdefghi",
  type: "function",
  function: { name: "roll", arguments: "{}" },
  ...fields,
});
const result = { role: "tool", tool_call_id: "abcdefghi", content: "4" };
const round = (message = {}, ...after: object[]) => ({
  messages: [user, { role: "assistant", tool_calls: [call()], ...message }, result, ...after],
});
const withCall = (fields: object) => round({ tool_calls: [call(fields)] });
const withPart = (part: object, role = "user") => ({ messages: [{ role, content: [part] }] });
const image = (type: string) => ({ type: "image_url", image_url: { url: `data:${type};base64,${PNG}` } });
const file = (type: string, filename?: string) => ({
  type: "file",
  file: { file_data: `data:${type};base64,AA==`, filename },
});
const broken = { function: { name: "roll", arguments: "{oops" } };
const client = (server) => new OpenAI({ baseURL: server.baseUrl, apiKey: "k", maxRetries: 0 });

describe.each([
  ["openai", "gpt-4.1-mini"],
  ["azure", "gpt-4.1-mini"],
  ["deepseek"],
  ["gemini-compatible"],
  ["mistral"],
  ["openrouter"],
  ["nvidia"],
  ["llama.cpp"],
])("%s, through OpenAI's SDK", (provider, name?) => {
  it("takes back its own calls, also on a server that has restarted", async () => {
    const [first, second] = [await start([ROLLS], { provider, model: name }), await start(["Done."], { provider })];
    const request = { model: first.env.MODEL, tools };
    const { message } = (await client(first).chat.completions.create({ ...request, messages: [user] })).choices[0];
    const results = message.tool_calls.map(({ id }) => ({ ...result, tool_call_id: id }));
    const reply = await client(second).chat.completions.create({ ...request, messages: [user, message, ...results] });
    expect(reply.choices[0]).toMatchObject({ message: { content: "Done." }, finish_reason: "stop" });
  });

  it("streams text and calls", async () => {
    const server = await start([{ text: "Rolling now", ...ROLLS, pingMs: 1 }], { provider, model: name });
    const stream = client(server).chat.completions.stream({ model: server.env.MODEL, tools, messages: [user] });
    expect((await stream.finalMessage()).tool_calls.map((each) => each.function.arguments)).toEqual([
      '{"sides":6}',
      '{"sides":20}',
    ]);
    expect(await stream.finalContent()).toBe("Rolling now");
  });
});

it.each([
  ["deepseek", (delta) => delta.reasoning_content],
  ["openrouter", (delta) => delta.reasoning_details?.[0].text],
])("%s streams its reasoning in fragments", async (provider, fragment) => {
  const server = await start([{ text: "Yes", reasoning: "Is it so?" }], { provider });
  const chunks = await collect(
    await client(server).chat.completions.create({ model: "m", messages: [user], stream: true }),
  );
  expect(chunks.map((chunk) => fragment(chunk.choices[0].delta)).filter(Boolean)).toEqual(["Is it", " so?"]);
});

it.each([
  ["openai", "tools with no reasoning", { tools, reasoning_effort: "none" }],
  ["openai", "tools for GPT-5.4 at its default effort", { model: "gpt-5.4", tools }],
  [
    "deepseek",
    "a forced tool with thinking off",
    { ...round(), tools, tool_choice: "required", thinking: { type: "disabled" } },
  ],
  ["deepseek", "empty reasoning", round({ reasoning_content: "" })],
  ["gemini-compatible", "an unsigned call of an earlier turn", round({}, said, user)],
  [
    "gemini-compatible",
    "the placeholder signature",
    withCall({ extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } }),
  ],
  ["mistral", "its own word for a forced tool", { tools, tool_choice: "any" }],
])("%s takes %s", async (provider, _what, change) => {
  const server = await start(["Fine."], { provider });
  await post(server, "chat", change);
  expect([server.refusals, server.requests.length]).toEqual([[], 1]);
});

it("llama.cpp takes the choice of one tool for auto", async () => {
  const server = await start(["Fine."], { provider: "llama.cpp" });
  await post(server, "chat", { tools, tool_choice: { type: "function", function: { name: "roll" } } });
  expect(server.requests[0].toolChoice).toBe("auto");
});

const plain = { model: "gpt-4.1-mini" };
const schema = (parameters: object, strict?: boolean) => ({ ...plain, tools: [tool({ parameters, strict })] });

const REFUSED = {
  openai: [
    ["Function tools with reasoning_effort", { tools }],
    ["Function tools with reasoning_effort", { model: "gpt-5.4", tools, reasoning_effort: "low" }],
    ["Unknown parameter: 'thinking'", { thinking: {} }],
    ["does not support 'minimal'", { reasoning_effort: "minimal" }],
    ["'reasoning_effort' is not supported", { ...plain, reasoning_effort: "low" }],
    ["'temperature' does not support 0", { temperature: 0 }],
    ["Use 'max_completion_tokens'", { max_tokens: 9 }],
    ["max_tokens is too large", { max_completion_tokens: 101 }],
    ["only allowed when 'stream'", { stream_options: {} }],
    ["only allowed when 'tools'", { parallel_tool_calls: false }],
    ["array too long", { ...plain, tools: Array.from({ length: 129 }, (_, n) => tool({ name: `t${n}` })) }],
    ["'tools[0].function'", { tools: [{ type: "function", name: "roll" }] }],
    ["'tools[0].type'", { tools: [{ function: { name: "roll" } }] }],
    ["Invalid value: 'any'", { tools, tool_choice: "any" }],
    ["'tool_choice.function'", { tools, tool_choice: { type: "function", name: "roll" } }],
    ["does not match pattern", { ...plain, tools: [tool({ name: "net.read" })] }],
    ["must have type 'object'", schema({ anyOf: [SCHEMA] })],
    ["array schema missing items", schema({ type: "object", properties: { a: { type: "array" } } })],
    ["'additionalProperties' is required", schema(SCHEMA, true)],
    ["Missing 'sides'", schema({ ...SCHEMA, required: [], additionalProperties: false }, true)],
    ["json_schema.name", { response_format: { type: "json_schema", json_schema: { schema: SCHEMA } } }],
    ["the word 'json'", { response_format: { type: "json_object" } }],
    ["maximum length 40", withCall({ id: "a".repeat(41) })],
    ["tool_calls[0].type", withCall({ type: undefined })],
    ["expected a string", withCall({ function: { name: "roll", arguments: {} } })],
    ["not an open tool call", { messages: [user, result] }],
    ["with role 'tool'", withPart(image("image/png"), "tool")],
    ["expected an object", withPart({ type: "image_url", image_url: "data:," })],
    ["unsupported image", withPart(image("image/svg+xml"))],
    ["Only image types", withPart(image("application/pdf"))],
    ["unsupported MIME type 'text/csv'", withPart(file("text/csv", "a.csv"))],
    ["filename", withPart(file("application/pdf"))],
  ],
  azure: [["Function tools with reasoning_effort", { tools }]],
  deepseek: [
    ["must be passed back", round()],
    ["does not support this tool_choice", { tools, tool_choice: "required" }],
    ["response_format type is unavailable", { response_format: { type: "json_schema" } }],
    ["unknown variant `image_url`", withPart(image("image/png"))],
    ["unknown variant `developer`", { messages: [{ ...user, role: "developer" }] }],
    ["valid range of max_tokens", { max_tokens: 101 }],
  ],
  "gemini-compatible": [
    ["missing a thought_signature", round()],
    ["Corrupted thought signature", withCall({ extra_content: { google: { thought_signature: "AAAA" } } })],
    ['Unknown name "store"', { store: false }],
    ["Invalid content part type: file", withPart(file("application/pdf"))],
    ["does not match", { tools: [tool({ name: "1st" })] }],
  ],
  mistral: [
    ["body.stream_options: Extra inputs", { stream_options: { include_usage: true } }, 422],
    ["assistant.reasoning_content: Extra inputs", round({ reasoning_content: "Hm" }), 422],
    ["extra_content: Extra inputs", withCall({ extra_content: {} }), 422],
    ["Input tag 'developer'", { messages: [{ ...user, role: "developer" }] }, 422],
    ["Input 'file'", withPart(file("application/pdf")), 422],
    ["with a length of 9", withCall({ id: "call_1" })],
    ["Unexpected role 'user' after role 'tool'", round({}, user)],
    ["Unexpected role 'system' after role 'tool'", round({}, { ...user, role: "system" })],
    ["Expected last role", { messages: [user, said] }],
    ["either content or tool_calls", { messages: [user, { ...said, content: "" }, user] }],
  ],
  openrouter: [
    ["missing a thought_signature", round({ reasoning: "Hm" })],
    ["Corrupted", round({ reasoning_details: [{ type: "reasoning.encrypted", data: "AAAA" }] })],
  ],
  nvidia: [
    ["Unsupported parameter(s): `tool_stream`", { tool_stream: true }],
    ["Unknown part type: file", withPart(file("application/pdf"))],
    ["not valid JSON", withCall(broken)],
  ],
  "llama.cpp": [
    ["unsupported content[].type", withPart(file("application/pdf"))],
    ["response_format type must be", { response_format: { type: "yaml" } }],
    ["2 or more assistant messages", { messages: [user, said, said] }],
    ["Failed to parse tool call arguments", withCall(broken), 500],
  ],
};

describe.each(Object.entries(REFUSED))("%s refuses", (provider, cases) => {
  it.each(cases)("%s", (reason, change, status?) =>
    expectRefusal({ provider, maxOutputTokens: 100 }, "chat", reason, change, status),
  );
});
