import { GoogleGenAI } from "@google/genai";
import { expect, it } from "vitest";
import { collect, expectRefusal, post, ROLLS, SCHEMA, start } from "./provider-rig.js";

const provider = "google";
const model = "gemini-3.8-flash";
const user = { role: "user", parts: [{ text: "Hi" }] };
const client = (server) => new GoogleGenAI({ apiKey: "k", httpOptions: { baseUrl: server.baseUrl } }).models;
const positive = { type: "object", properties: { n: { type: "number", exclusiveMinimum: 0 } } };

it("takes back its parallel calls through Google's SDK, also on a server that has restarted", async () => {
  const config = { tools: [{ functionDeclarations: [{ name: "net.roll", parametersJsonSchema: positive }] }] };
  const first = await start([{ ...ROLLS, reasoning: "Two dice" }], { provider });
  const reply = await client(first).generateContent({ model, config, contents: [user] });
  const parts = reply.functionCalls.map(({ id, name }) => ({
    functionResponse: { id, name, response: { output: "4" } },
  }));
  const contents = [user, reply.candidates[0].content, { role: "user", parts }];
  const second = await start(["Done."], { provider });
  expect((await client(second).generateContent({ model, config, contents })).text).toBe("Done.");
  expect(second.requests[0]).toMatchObject({
    tools: [{ name: "net.roll", parameters: positive }],
    messages: [{}, { text: "", reasoning: "Two dice" }, { text: "4" }, { toolCallId: reply.functionCalls[1].id }],
  });
});

it("gives the usage so far in every chunk", async () => {
  const server = await start([{ text: "a b", usage: { inputTokens: 9, outputTokens: 2, cachedTokens: 5 } }], {
    provider,
  });
  const chunks = await collect(await client(server).generateContentStream({ model, contents: "Hi" }));
  expect(chunks.map(({ usageMetadata: usage }) => [usage.cachedContentTokenCount, usage.totalTokenCount])).toEqual([
    [5, 10],
    [5, 11],
    [5, 11],
  ]);
});

it("streams only server-sent events", async () => {
  const server = await start([], { provider });
  const url = `${server.url}/v1beta/models/${model}:streamGenerateContent?key=k`;
  const response = await fetch(url, { method: "POST", body: JSON.stringify({ contents: [user] }) });
  expect(await response.text()).toContain("alt=sse");
});

const call = (id: string, thoughtSignature = "skip_thought_signature_validator") => ({
  functionCall: { id, name: "roll" },
  thoughtSignature,
});
const result = (id?: string, fields = {}) => ({ functionResponse: { id, name: "roll", response: {}, ...fields } });
const calls = (...parts: object[]) => ({ role: "model", parts });
const results = (...parts: object[]) => ({ role: "user", parts });
const turns = (...contents: object[]) => ({ contents });
const declare = (fields: object) => ({ tools: [{ functionDeclarations: [{ name: "roll", ...fields }] }] });
const property = (n: object) => declare({ parameters: { type: "object", properties: { n } } });
const calling = (functionCallingConfig: object) => ({ ...declare({}), toolConfig: { functionCallingConfig } });

it.each([
  ["the placeholder signature", turns(user, calls(call("a")), results(result("a")))],
  [
    "an unsigned call of an earlier turn",
    turns(user, calls(call("a", "")), results(result("a")), calls({ text: "4" }), user),
  ],
  ["a property that is named like a keyword", declare({ parameters: { type: "object", properties: { const: {} } } })],
])("takes %s", async (_what, change) => {
  expect((await post(await start(["Fine."], { provider }), "google", change)).status).toBe(200);
});

it.each([
  ['Unknown name "messages"', { messages: [] }],
  ['Unknown name "maxTokens"', { generationConfig: { maxTokens: 9 } }],
  ["contents is not specified", turns()],
  ["valid role", turns({ ...user, role: "assistant" })],
  ["must not be empty", turns(results())],
  ['Unknown name "type"', turns(results({ type: "text", text: "Hi" }))],
  ["required oneof field", turns(results({ thought: true }))],
  ["Unsupported MIME type: image/svg+xml", turns(results({ inlineData: { mimeType: "image/svg+xml", data: "AA==" } }))],
  ["function_call.args", turns(user, calls({ functionCall: { name: "roll", args: "{" } }))],
  ["Name cannot be empty", turns(results(result("a", { name: "" })))],
  ["function_response.response", turns(results(result("a", { response: "4" })))],
  ["Corrupted thought signature", turns(user, calls(call("a", "AAAA")), results(result("a")))],
  ["missing a thought_signature", turns(user, calls(call("a", "")), results(result("a")))],
  [
    "number of function response parts",
    turns(user, calls(call("a"), call("b")), results(result("a")), results(result("b"))),
  ],
  ["name and id of the call", turns(user, calls(call("a")), results(result()))],
  ["function call turn comes immediately after", turns(calls(call("a")), results(result("a")))],
  ["function response turn comes immediately after", turns(user, results(result("a")))],
  ["Invalid function name", declare({ name: "1st" })],
  ['Unknown name "strict"', declare({ strict: true })],
  ["mutually exclusive", declare({ parameters: SCHEMA, parametersJsonSchema: SCHEMA })],
  ["must describe an object", declare({ parametersJsonSchema: { type: "string" } })],
  ['Unknown name "exclusiveMinimum"', declare({ parameters: positive })],
  ['Unknown name "const"', property({ anyOf: [{ const: "x" }] })],
  ["cannot start list", property({ type: ["string", "null"] })],
  ["TYPE_STRING", property({ enum: [1] })],
  ["items: missing field", property({ type: "array" })],
  ["function_calling_config.mode", calling({ mode: "REQUIRED" })],
  ["only when function calling mode is ANY", calling({ allowedFunctionNames: ["roll"] })],
  ["must be omitted", { generationConfig: { responseSchema: SCHEMA, responseJsonSchema: SCHEMA } }],
  ["needs a response_mime_type", { generationConfig: { responseJsonSchema: SCHEMA } }],
  [
    "generation_config.response_schema",
    { generationConfig: { responseSchema: positive, responseMimeType: "application/json" } },
  ],
])("refuses: %s", (reason, change) => expectRefusal({ provider }, "google", reason, change));
