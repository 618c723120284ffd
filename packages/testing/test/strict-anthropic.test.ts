import Anthropic from "@anthropic-ai/sdk";
import { describe, expect, it } from "vitest";
import { expectRefusal, PNG, post, ROLLS, SCHEMA, start, words } from "./provider-rig.js";

const provider = "anthropic";
const user = { role: "user", content: "Hi" };
const tools = [{ name: "roll", input_schema: SCHEMA }];
const base = { model: "claude-opus-5-5", max_tokens: 2000, system: "Be brief.", tools };
const ephemeral = { cache_control: { type: "ephemeral" } };
const DROP = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };
const client = (server) => new Anthropic({ baseURL: server.baseUrl, apiKey: "k", maxRetries: 0 });

/** A conversation of some rounds of calls, streamed through the SDK. */
async function converse(rounds: number, request = {}) {
  const server = await start(() => ({ ...ROLLS, pingMs: 1 }), { provider });
  const messages = [user];
  for (let round = 0; round < rounds; round++) {
    const { content } = await client(server)
      .messages.stream({ ...base, ...request, messages })
      .finalMessage();
    const results = content.slice(1).map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "4" }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
  return messages;
}

const edit = (messages, at: number, change) =>
  messages.with(at, { ...messages[at], content: change(messages[at].content) });
const unthink = (messages, at: number) => edit(messages, at, (content) => content.slice(1));
const rethink = (messages, fields: object) =>
  edit(messages, 1, ([first, ...rest]) => [{ ...first, ...fields }, ...rest]);

describe("thinking blocks", () => {
  it.each([
    ["as they were", (messages) => ({ messages })],
    ["without the oldest", (messages) => ({ messages: unthink(messages, 1) })],
    ["with a cache marker", (messages) => ({ messages, system: [{ type: "text", text: base.system, ...ephemeral }] })],
    ["with a system message at the end", (messages) => ({ messages: [...messages, { ...user, role: "system" }] })],
    ["with keys in another order", (messages) => ({ messages, tools: [{ input_schema: SCHEMA, name: "roll" }] })],
    ["to a model that does not bind them", (messages) => ({ messages, model: "claude-opus-5", system: "Other." })],
  ])("may come back to a restarted server %s", async (_how, change) => {
    const server = await start(["Done."], { provider });
    const reply = await client(server).messages.create({ ...base, ...change(await converse(3)) });
    expect(reply.content).toMatchObject([{ type: "thinking", thinking: "" }, { text: "Done." }]);
  });

  it.each([
    [
      "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound",
      (messages) => ({ messages, system: "Other." }),
    ],
    ["bound to a different", (messages) => ({ messages, tools: [{ ...tools[0], description: "Rolls" }] })],
    ["bound to a different", (messages) => ({ messages: edit(messages, 0, () => "Hello") })],
    ["messages.5.content.0", (messages) => ({ messages: unthink(messages, 3) })],
    ["cannot be modified", (messages) => ({ messages: rethink(messages, { thinking: "Other" }) })],
    ["Invalid `signature`", (messages) => ({ messages: rethink(messages, { signature: "AAAA" }) })],
    ["signature: Field required", (messages) => ({ messages: rethink(messages, { signature: undefined }) })],
  ])("are refused: %s", async (reason, change) => {
    await expectRefusal({ provider }, "anthropic", reason, { ...base, ...change(await converse(3)) });
  });

  it("are dropped on request, and later ones are valid", async () => {
    const beta = client(await start(() => "Done.", { provider })).beta.messages;
    const request = { ...base, system: "Other.", thinking: DROP, betas: ["thinking-binding-controls-2026-08-01"] };
    const messages = await converse(1);
    const { content } = await beta.create({ ...request, messages });
    const next = await beta.create({ ...request, messages: [...messages, { role: "assistant", content }, user] });
    expect(next.input_transformations).toEqual([
      { type: "thinking_dropped", path: "messages.1.content.0", reason: "prefix_binding_mismatch" },
    ]);
  });

  it("have text when it is asked for", async () => {
    const [, reply] = await converse(1, { thinking: { type: "adaptive", display: "summarized" } });
    expect(reply.content[0].thinking).not.toBe("");
  });
});

it.each([
  ["nothing without a marker", { system: words(600) }, [0, 0], [0, 0]],
  ["nothing that is short", { system: words(100), ...ephemeral }, [0, 0], [0, 0]],
  ["up to a marker", { system: [{ type: "text", text: words(600), ...ephemeral }] }, [600, 0], [0, 600]],
  ["everything with a top-level marker", { system: words(600), ...ephemeral }, [601, 0], [2, 601]],
])("caches %s", async (_what, request, first, second) => {
  const { messages } = client(await start(() => "Yes", { provider }));
  const spend = async (history) => {
    const { usage } = await messages.create({ ...base, ...request, messages: history });
    return [usage.cache_creation_input_tokens, usage.cache_read_input_tokens];
  };
  expect(await spend([user])).toEqual(first);
  expect(await spend([user, { role: "assistant", content: "Yes" }, user])).toEqual(second);
});

it("needs a version header", async () => {
  const response = await post(await start([], { provider }), "anthropic", {}, { "x-api-key": "k" });
  expect((await response.json()).error.message).toContain("anthropic-version");
});

const old = { model: "claude-haiku-4-5" };
const text = { type: "text", text: "Hi" };
const use = { type: "tool_use", id: "a", name: "roll", input: {} };
const result = { type: "tool_result", tool_use_id: "a", content: "4" };
const turns = (...contents) => ({
  tools,
  messages: contents.map((content, n) => ({ role: n % 2 ? "assistant" : "user", content })),
});
const source = (media_type: string) => ({ type: "base64", media_type, data: PNG });

it.each([
  ["stream_options: Extra inputs", { stream_options: {} }],
  ["messages.0.name: Extra inputs", { messages: [{ ...user, name: "Ann" }] }],
  ["service_tier", { service_tier: "flex" }],
  ["output_config.effort", { output_config: { effort: "minimal" } }],
  ["max_tokens: Field required", { max_tokens: undefined }],
  ["128001 > 128000", { max_tokens: 128_001 }],
  ["64001 > 64000", { ...old, max_tokens: 64_001 }],
  ["`temperature`", { temperature: 0 }],
  ["prefill", turns("Hi", "Well")],
  ['Unexpected role "system"', { ...old, messages: [user, { ...user, role: "system" }] }],
  ["must follow a user turn", { messages: [{ ...user, role: "system" }, user] }],
  ["precede an assistant turn", { messages: [user, { ...user, role: "system" }, user] }],
  ["name: String should match", { tools: [{ ...tools[0], name: "net.read" }] }],
  ["Input should be 'object'", { tools: [{ name: "roll", input_schema: {} }] }],
  ["at the top level", { tools: [{ name: "roll", input_schema: { ...SCHEMA, anyOf: [] } }] }],
  ["tool_choice: Input should be", { tools, tool_choice: { type: "required" } }],
  ["tool_choice.tool.name", { tools, tool_choice: { type: "tool" } }],
  ["tool_choice.none.disable", { tools, tool_choice: { type: "none", disable_parallel_tool_use: true } }],
  ['"tool" and "any" are not supported', { tools, tool_choice: { type: "any" } }],
  [
    "forces tool use",
    { ...old, tools, tool_choice: { type: "any" }, thinking: { type: "enabled", budget_tokens: 1024 } },
  ],
  ["Input tag 'image_url'", turns([{ type: "image_url" }])],
  ["text.index: Extra inputs", turns([{ ...text, index: 0 }])],
  ["non-whitespace", turns(" ")],
  ["image.source.base64.media_type", turns([{ type: "image", source: source("image/bmp") }])],
  ["document.source.base64.media_type", turns([{ type: "document", source: source("text/csv") }])],
  [
    "tool_result.content.0.image",
    turns("Hi", [use], [{ ...result, content: [{ type: "image", source: source("image/bmp") }] }]),
  ],
  ["maximum of 4 blocks", turns(Array(5).fill({ ...text, ...ephemeral }))],
  ["valid dictionary", turns("Hi", [{ ...use, input: "{" }], [result])],
  ["tool_use.id", turns("Hi", [{ ...use, id: "roll:0" }], [result])],
  ["must be unique", turns("Hi", [use], [result], [use], [result])],
  ["without `tool_result` blocks", turns("Hi", [use], [text, result])],
  ["unexpected `tool_use_id`", turns([result])],
  ["cannot be `thinking`", turns("Hi", [{ type: "thinking", thinking: "", signature: "" }], "Hi")],
  ['"thinking.type.enabled" is not', { thinking: { type: "enabled", budget_tokens: 1024 } }],
  ['"thinking.type.disabled" is not', { thinking: { type: "disabled" } }],
  ['"thinking.type.between_tools" is not', { thinking: { type: "between_tools" } }],
  ["adaptive thinking is not", { ...old, thinking: { type: "adaptive" } }],
  ["equal to 1024", { ...old, thinking: { type: "enabled", budget_tokens: 10 } }],
  ["must be greater than `thinking", { ...old, thinking: { type: "enabled", budget_tokens: 2000 } }],
  ["block_binding: Extra inputs", { thinking: DROP }],
])("refuses: %s", (reason, change) => expectRefusal({ provider }, "anthropic", reason, change));
