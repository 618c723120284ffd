import { ScriptedModel } from "@bradk/testing";
import { ChatAnthropic } from "@langchain/anthropic";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { delta, handWritten, roll, rolled, rolling, strict } from "./rig.js";

const call = (extra = {}) => ({
  index: 0,
  id: "a",
  type: "function",
  function: { name: "roll", arguments: "{}" },
  ...extra,
});
const sentBack = ({ requests }) => requests.at(-1).body.messages[1];

/** A server that first streams these deltas, and then answers in text. */
const saying = (deltas, refuse = () => undefined) =>
  handWritten(({ messages }) => {
    if (messages.length === 1) return [200, ...deltas.map((each) => delta(each)), delta({}, "tool_calls")];
    const message = refuse(messages[1]);
    return message ? [400, { error: { message } }] : [200, delta({ content: "Six." }, "stop")];
  });

describe("a compatible server", () => {
  it("gets back only what it sent", async () => {
    const server = await saying([
      { role: "assistant", refusal: null, reasoning: null, annotations: [], tool_calls: [call()] },
    ]);
    await server.client.invoke(await rolled(server.client));
    const { index: _index, ...plain } = call();
    expect(sentBack(server)).toEqual({ role: "assistant", content: "", tool_calls: [plain] });
  });

  it.each([
    [
      "text in pieces that repeat",
      [{ reasoning: "ha" }, { reasoning: "ha" }, { channel: "final" }, { channel: "final" }],
      { reasoning: "haha", channel: "final" },
    ],
    [
      "signed blocks in pieces",
      [{ thinking: "a" }, { thinking: "b" }, { signature: "s1" }, { thinking: "c", signature: "s2" }].map((block) => ({
        thinking_blocks: [{ type: "thinking", ...block }],
      })),
      {
        thinking_blocks: [
          { type: "thinking", thinking: "ab", signature: "s1" },
          { type: "thinking", thinking: "c", signature: "s2" },
        ],
      },
    ],
    [
      "encrypted items",
      ["x", "y"].map((data) => ({ reasoning_details: [{ type: "reasoning.encrypted", index: 0, data }] })),
      { reasoning_details: [{ data: "x" }, { data: "y" }] },
    ],
    [
      "thinking inside its content",
      ["a", "b"].map((text) => ({ content: [{ type: "thinking", thinking: [{ type: "text", text }] }] })),
      { content: [{ type: "thinking", thinking: [{ type: "text", text: "ab" }] }] },
    ],
    ["an empty reasoning_content", [{ reasoning_content: "" }], { reasoning_content: "" }],
    [
      "data that looks like a class",
      [{ state: { lc: 2, type: "undefined" } }],
      { state: { lc: 2, type: "undefined" } },
    ],
  ])("gets back fields of its own: %s", async (_what, deltas, fields) => {
    const server = await saying([...deltas, { tool_calls: [call({ vendor: { seal: "q" } })] }]);
    await server.client.invoke(await rolled(server.client));
    expect(sentBack(server)).toMatchObject({ ...fields, tool_calls: [{ id: "a", vendor: { seal: "q" } }] });
  });

  it.each(["reasoning", "reasoning_content"])("that refuses its own %s is sent it once only", async (field) => {
    const refuse = (message) => field in message && `'messages.1': property '${field}' is unsupported`;
    const { client, requests } = await saying([{ [field]: "Hm.", seal: "q", tool_calls: [call()] }], refuse);
    const conversation = await rolled(client);
    await client.batch([conversation, conversation], { concurrency: 1 });
    expect(requests.slice(1).map(({ body }) => [field in body.messages[1], body.messages[1].seal])).toEqual([
      [true, "q"],
      [false, "q"],
      [false, "q"],
    ]);
  });
});

it.each(["openai", "anthropic", "google", "gemini-compatible"])(
  "%s gets its signatures back beside text and arguments that a program has edited",
  async (provider) => {
    const { server, client } = await strict({ provider }, [{ text: "The PIN is 1234.", ...rolling(6, 20) }, "Done."], {
      tools: [roll],
    });
    const [question, reply, ...results] = await rolled(client);
    const tool_calls = reply.tool_calls.map((call) => ({ ...call, args: { sides: 4 } }));
    const edited = new AIMessage({
      content: "The PIN is hidden.",
      tool_calls,
      additional_kwargs: reply.additional_kwargs,
    });
    await client.invoke([question, edited, ...results.reverse()]);
    expect(server.refusals).toEqual([]);
    expect(server.requests[1].messages[1]).toMatchObject({ text: "The PIN is hidden.", ...rolling(4, 4) });
    expect(JSON.stringify(server.requests[1].body)).not.toContain("1234.");
  },
);

it("has Claude drop its own thinking when the instructions have changed under it", async () => {
  const { server, client } = await strict({ provider: "anthropic" }, [rolling(6), "Six."], { tools: [roll] });
  expect((await client.invoke(await rolled(client), { systemInstructions: "New rules." })).text).toBe("Six.");
  expect(server.requests.at(-1).headers["anthropic-beta"]).toBe("thinking-binding-controls-2026-08-01");
  expect(server.refusals).toHaveLength(1);
});

it("keeps reasoning from another model at the same address, and from a LangChain model", async () => {
  const { server, client } = await strict({ provider: "llama.cpp" }, [
    { reasoning: "Private.", ...rolling(6) },
    "Six.",
  ]);
  const conversation = await rolled(client);
  const chatModelConfig = ChatModelClientConfig.fromEnv({ env: { ...server.env, MODEL: "another" } });
  await new ChatModelClient({ chatModelConfig }).invoke(conversation);
  expect(JSON.stringify(server.requests[1].body)).not.toContain("Private");

  const seen = [];
  const callbacks = [{ awaitHandlers: true, handleChatModelStart: (_model, messages) => void seen.push(messages) }];
  await new ChatModelClient({ chatModel: Object.assign(new ScriptedModel(["Six."]), { callbacks }) }).invoke(
    conversation,
  );
  expect(JSON.stringify(seen)).toMatch(/^(?!.*Private).*Roll/);
});

describe("a reply that a LangChain package made, as earlier releases stored them,", () => {
  it.each(["invoke", "stream"])("goes back to Claude with its thinking, after %s", async (method) => {
    const { server, client } = await strict({ provider: "anthropic" }, [rolling(6), "Six."], { tools: [roll] });
    const fields = { model: server.env.MODEL, apiKey: "sk-any", anthropicApiUrl: server.url, maxTokens: 1000 };
    const reply = await new ChatAnthropic({ ...fields, streaming: method === "stream" })
      .bindTools([roll])
      .invoke("Roll");
    await client.invoke([new HumanMessage("Roll"), reply, new ToolMessage("Six", reply.tool_calls[0].id)]);
    const { signature } = reply.content.find(({ type }) => type === "thinking");
    expect(server.requests[1].body.messages[1].content[0]).toMatchObject({ type: "thinking", signature });
    expect(server.requests.at(-1).messages.at(-1).text).toBe("Six");
  });

  it.each([
    ["deepseek", "deepseek", { reasoning_content: "Kept" }],
    ["google", "google-genai", { __gemini_function_call_thought_signatures__: { a: "Kept" } }],
  ])("goes back to %s with its reasoning, and to no other", async (provider, model_provider, additional_kwargs) => {
    const tool_calls = [{ id: "a", name: "roll", args: {} }];
    const reply = new AIMessage({ content: "", tool_calls, additional_kwargs, response_metadata: { model_provider } });
    for (const to of [provider, "openai", "anthropic"]) {
      const { server } = await strict({}, ["Six."]);
      const chatModelConfig = ChatModelClientConfig.fromEnv({ env: { ...server.env, MODEL_PROVIDER: to } });
      await new ChatModelClient({ chatModelConfig }).invoke([
        new HumanMessage("Roll"),
        reply,
        new ToolMessage("Six", "a"),
      ]);
      expect(JSON.stringify(server.requests[0].body).includes("Kept")).toBe(to === provider);
    }
  });
});
