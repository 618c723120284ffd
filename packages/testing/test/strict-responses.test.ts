import OpenAI from "openai";
import { expect, it } from "vitest";
import { expectRefusal, PNG, post, ROLLS, SCHEMA, start } from "./provider-rig.js";

const user = { role: "user", content: "Hi" };
const tools = [{ type: "function", name: "roll", parameters: SCHEMA, strict: false }];
const call = { type: "function_call", call_id: "a", name: "roll", arguments: "{}" };
const resultOf = ({ call_id }) => ({ type: "function_call_output", call_id, output: "4" });
const withPart = (part: object, role = "user") => ({ input: [{ role, content: [part] }] });
const client = (server) => new OpenAI({ baseURL: server.baseUrl, apiKey: "k", maxRetries: 0 }).responses;

async function firstReply(provider = "openai") {
  const server = await start([{ ...ROLLS, text: "Rolling", reasoning: "Two dice" }], { provider });
  const { output } = await (await post(server, "responses", { tools })).json();
  const [thought, message, ...calls] = output;
  return { thought, message, calls, results: calls.map(resultOf) };
}

it.each([undefined, "openai", "azure"])("streams to OpenAI's SDK, and takes the items back: %s", async (provider) => {
  const first = { ...ROLLS, text: "Rolling now", reasoning: "Two dice", pingMs: 1 };
  const server = await start([first, "Done."], { provider });
  const request = { model: server.env.MODEL, instructions: "Be brief.", tools, store: false };
  const stream = client(server).stream({ ...request, input: "Hi" });
  const items = [];
  stream.on("response.output_item.done", ({ item }) => items.push(item));
  await stream.done();
  const reply = await client(server).create({ ...request, input: [user, ...items, ...items.slice(2).map(resultOf)] });
  expect(reply).toMatchObject({ status: "completed", output_text: "Done." });
  expect(server.requests[1]).toMatchObject({
    path: expect.stringMatching(/\/v1\/responses$/),
    tools: [{ name: "roll", parameters: SCHEMA }],
    messages: [
      { role: "system", text: "Be brief." },
      { role: "user" },
      { role: "assistant", text: "Rolling now", reasoning: "Two dice", toolCalls: ROLLS.toolCalls },
      { role: "tool", text: "4" },
      { role: "tool", text: "4" },
    ],
  });
});

it.each([
  ["gpt-6-luna", undefined, ["reasoning", "message"]],
  ["gpt-6-luna", { effort: "none" }, ["message"]],
  ["gpt-4.1-mini", undefined, ["message"]],
])("%s with reasoning %j writes %j", async (model, reasoning, types) => {
  const reply = await client(await start(["Yes"], { provider: "openai" })).create({ model, reasoning, input: "Hi" });
  expect(reply.output.map(({ type }) => type)).toEqual(types);
});

const withoutId = ({ id: _, ...item }) => item;

it.each([
  ["Items are not persisted", 404, (r) => [{ ...r.thought, encrypted_content: null }, ...r.calls, ...r.results]],
  ["required 'reasoning' item: 'rs_", 400, (r) => [r.message, user]],
  ["required 'reasoning' item.", 400, (r) => [...r.calls.map(withoutId), ...r.results]],
  ["required following item", 400, (r) => [r.thought, user]],
])("refuses its own items when they come back wrong: %s", async (reason, status, history) => {
  const input = [user, ...history(await firstReply())];
  await expectRefusal({ provider: "openai" }, "responses", reason, { input }, status);
});

it("refuses another provider's reasoning, and takes its calls without it", async () => {
  const { thought, calls, results } = await firstReply("azure");
  const input = [user, thought, ...calls, ...results];
  await expectRefusal({ provider: "openai" }, "responses", "could not be verified", { input });
  const server = await start(["Fine."], { provider: "openai" });
  expect((await post(server, "responses", { input: [user, ...calls.map(withoutId), ...results] })).status).toBe(200);
});

it.each([
  ["Unknown parameter: 'reasoning_effort'", { reasoning_effort: "low" }],
  ["'reasoning.effort' is not supported", { model: "gpt-4.1-mini", reasoning: { effort: "low" } }],
  ["below minimum", { max_output_tokens: 1 }],
  ["Previous response with id", { previous_response_id: "resp_1" }],
  ["'tools[0].name'", { tools: [{ type: "function", function: { name: "roll" } }] }],
  ["'additionalProperties' is required", { tools: [{ ...tools[0], strict: true }] }],
  ["Invalid value: 'any'", { tools, tool_choice: "any" }],
  ["'tool_choice.name'", { tools, tool_choice: { type: "function", function: { name: "roll" } } }],
  ["'text.format.name'", { text: { format: { type: "json_schema", schema: SCHEMA } } }],
  ["Invalid value: 'thinking'", { input: [{ type: "thinking" }] }],
  ["Invalid value: 'tool'", { input: [{ role: "tool", content: "4" }] }],
  ["Unknown parameter: 'input[0].tool_calls'", { input: [{ role: "assistant", content: "", tool_calls: [] }] }],
  ["'input[0].summary'", { input: [{ type: "reasoning", id: "rs_1" }] }],
  ["begins with 'fc'", { input: [{ ...call, id: "call_1" }] }],
  ["maximum length 64", { input: [{ ...call, call_id: "a".repeat(65) }] }],
  ["Invalid value: 'text'", withPart({ type: "text", text: "Hi" })],
  ["Invalid value: 'input_text'", withPart({ type: "input_text", text: "Hi" }, "assistant")],
  ["expected a string", withPart({ type: "input_image", image_url: { url: "data:," } })],
  ["unsupported image", withPart({ type: "input_image", image_url: `data:image/bmp;base64,${PNG}` })],
  ["'application/zip'", withPart({ type: "input_file", filename: "a", file_data: "data:application/zip;base64,AA==" })],
  ["No tool output found", { input: [user, call] }],
  ["No tool call found", { input: [user, resultOf(call)] }],
])("refuses: %s", (reason, change) => expectRefusal({ provider: "openai" }, "responses", reason, change));
