import { expect, it } from "vitest";
import { expectRefusal, post, SCHEMA, start } from "./provider-rig.js";

const closed = (field: object) => ({
  type: "object",
  properties: { field },
  required: ["field"],
  additionalProperties: false,
});
const asJson = (schema: object) => ({ type: "json_schema", json_schema: { name: "answer", schema } });
const functions = (name: string) => [{ type: "function", function: { name, parameters: SCHEMA } }];
const manyOptional = Object.fromEntries(Array.from({ length: 25 }, (_, n) => [`f${n}`, { type: "string" }]));

it.each([
  ["'oneOf' is not permitted", { oneOf: [{ type: "string" }] }],
  ["'uri' is not a valid format", { type: "string", format: "uri" }],
  ["$ref cannot have keywords", { $ref: "#", description: "Itself." }],
  ["must have a 'type' key", {}],
])("OpenAI's strict mode says: %s", (reason, field) => {
  const format = { type: "json_schema", name: "answer", strict: true, schema: closed(field) };
  return expectRefusal({ provider: "openai" }, "responses", reason, { text: { format } });
});

it.each([
  ["'additionalProperties' must be explicitly set to false", SCHEMA],
  ["'minimum' is not supported", { type: "number", minimum: 1 }],
  ["'minItems' is not supported", { type: "array", items: { type: "string" }, minItems: 2 }],
  ["'oneOf' is not supported", { oneOf: [{ type: "string" }] }],
  ["Recursive", { $ref: "#" }],
  ["too complex", { type: "object", properties: manyOptional, additionalProperties: false }],
])("Anthropic says: %s", (reason, field) => {
  const format = { type: "json_schema", schema: closed(field) };
  return expectRefusal({ provider: "anthropic" }, "anthropic", reason, { output_config: { format } });
});

const [tools, response_format] = [functions("roll"), asJson(SCHEMA)];
const gemini = {
  tools: [{ functionDeclarations: [{ name: "roll" }] }],
  generationConfig: { responseMimeType: "application/json", responseJsonSchema: SCHEMA },
};

it.each([
  [{ provider: "mistral" }, "chat", "json response type with tools", { tools, response_format }],
  [{ provider: "ollama" }, "ollama", "keeps the model from calling tools", { tools, format: SCHEMA }],
  [{ provider: "google", model: "gemini-2.5-flash" }, "google", "Function calling with a response mime type", gemini],
  [{ provider: "gemini-compatible" }, "chat", "Forced function", { tools, response_format, tool_choice: "required" }],
])("%j refuses a schema beside tools", (options, api, reason, change) => expectRefusal(options, api, reason, change));

it.each([
  ["JSON text", {}, { content: "[1]" }],
  ["JSON text in the schema's wrapper", { response_format }, { content: '{"value":[1]}' }],
  [
    "a call of the answer tool",
    { tools: functions("respond") },
    { tool_calls: [{ function: { name: "respond", arguments: '{"value":[1]}' } }] },
  ],
])("a script's data is given as %s when the request asks for that", async (_form, change, message) => {
  const response = await post(await start([{ data: [1] }]), "chat", change);
  expect((await response.json()).choices[0].message).toMatchObject(message);
});
