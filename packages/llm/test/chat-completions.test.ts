import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { AgentGraph, AgentState, currentRun } from "@bradk/core";
import { startModelServer } from "@bradk/testing";
import { RunnableLambda } from "@langchain/core/runnables";
import { START } from "@langchain/langgraph";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

const MODES = [
  ["streamed", { onToken() {} }],
  ["whole", {}],
];
const event = (delta, finish_reason = null) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;

function clientAt(baseUrl) {
  const fields = { provider: "openai", model: "m", baseUrl, apiKey: "sk-secret-0123456789", maxRetries: 0 };
  return new ChatModelClient({ chatModelConfig: new ChatModelClientConfig(fields) });
}

async function scripted(script) {
  const server = await startModelServer(script);
  onTestFinished(() => server.close());
  return server;
}

/** A client of a server that answers as the scripted one cannot. */
async function clientOf(respond) {
  const server = createServer((request, response) => request.resume().on("end", () => respond(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return clientAt(`http://127.0.0.1:${server.address().port}/v1`);
}

describe.each(MODES)("a %s reply", (_mode, options) => {
  it("has its usage in detail, and says why it ended", async () => {
    const usage = { inputTokens: 90, outputTokens: 70, cachedTokens: 50, reasoningTokens: 30 };
    const server = await scripted([{ text: "Hello there", usage }]);
    expect(await clientAt(server.baseUrl).invoke("Hi", options)).toMatchObject({
      id: expect.stringMatching(/^chatcmpl-/),
      content: "Hello there",
      response_metadata: { model_name: "m", finish_reason: "stop" },
      usage_metadata: {
        total_tokens: 160,
        input_token_details: { cache_read: 50 },
        output_token_details: { reasoning: 30 },
      },
    });
  });

  it("follows a redirect, and keeps the key from another origin", async () => {
    const server = await scripted(["Moved in"]);
    const location = `${server.baseUrl}/chat/completions`;
    const client = await clientOf((response) => response.writeHead(307, { location }).end());
    expect((await client.invoke("Hi", options)).text).toBe("Moved in");
    expect(server.requests[0].headers).not.toHaveProperty("authorization");
  });

  it("fails as a lost connection when the socket closes part-way", async () => {
    const client = await clientOf((response) => response.write(": wait\n", () => response.destroy()));
    await expect(client.invoke("Hi", options)).rejects.toThrow("cut short");
  });

  it("says when the conversation is too long", async () => {
    const server = await scripted([{ error: { status: 400, message: "This model's maximum context length is 8." } }]);
    await expect(clientAt(server.baseUrl).invoke("Hi", options)).rejects.toThrow("too long for the model");
  });
});

it("reads a stream that comes a byte at a time, with comments, CRLF, reasoning and no role", async () => {
  const events = [event({ reasoning_content: "Hm." }), event({ content: "né " }), event({ content: "🎲" }, "stop")];
  const client = await clientOf(async (response) => {
    for (const byte of Buffer.from(`: hello\n\n${events.join("")}data: [DONE]\n\n`.replaceAll("\n", "\r\n"))) {
      response.write(Buffer.of(byte));
      await nextTurn();
    }
    response.end();
  });
  const tokens = [];
  const reply = await client.invoke("Hi", { onToken: (token) => tokens.push(token) });
  expect(tokens).toEqual(["né ", "🎲"]);
  expect(reply).toMatchObject({ content: "né 🎲", additional_kwargs: { reasoning_content: "Hm." } });
});

it("fails on an error that comes inside a stream", async () => {
  const error = 'data: {"error":{"code":"insufficient_quota","message":"Spent."}}\n\n';
  const client = await clientOf((response) => response.end(event({ content: "So" }) + error + event({}, "stop")));
  await expect(client.invoke("Hi", { onToken() {} })).rejects.toThrow("quota is spent");
});

it("gives each token and tool call to a LangChain callback that listens", async () => {
  const server = await scripted([{ text: "One two", toolCalls: [{ name: "roll", args: { sides: 6 } }] }]);
  const client = clientAt(server.baseUrl);
  const chunks = [];
  const handleLLMNewToken = (...args) => void chunks.push(args.at(-1).chunk.message);
  await RunnableLambda.from(() => client.invoke("Hi", { onToken() {} })).invoke(
    {},
    { callbacks: [{ handleLLMNewToken, awaitHandlers: true }] },
  );
  expect(chunks.map(({ content }) => content).filter(Boolean)).toEqual(["One", " two"]);
  expect(chunks.reduce((all, chunk) => all.concat(chunk)).tool_calls).toMatchObject([{ args: { sides: 6 } }]);
});

it("goes through the global dispatcher, as a proxy needs", async () => {
  const server = await scripted(["Hello"]);
  const [before, agent, origins] = [getGlobalDispatcher(), new Agent(), []];
  setGlobalDispatcher(agent.on("connect", (url) => origins.push(url.origin)));
  onTestFinished(() => setGlobalDispatcher(before));
  await clientAt(server.baseUrl).invoke("Hi");
  expect(origins).toEqual([server.url]);
});

describe("streamed tool calls with no id and one index", () => {
  const [a1, a2] = [
    ["a", { n: 1 }],
    ["a", { n: 2 }],
  ];
  it.each([
    [
      "whole",
      [
        ["a", '{"n":1}'],
        ["a", '{"n":2}'],
        ["b", "{}"],
      ],
      [a1, a2, ["b", {}]],
    ],
    [
      "in pieces",
      [
        ["a", ""],
        [undefined, '{"n"'],
        [undefined, ":1}"],
        ["a", ""],
        [undefined, '{"n":'],
        [undefined, "2}"],
      ],
      [a1, a2],
    ],
    [
      "after one with no arguments",
      [
        ["b", ""],
        ["a", '{"n":1}'],
      ],
      [["b", {}], a1],
    ],
    [
      "with the name in every piece",
      [
        ["a", '{"n":['],
        ["a", "{}"],
        ["a", ","],
        ["a", "{}]}"],
        ["a", ""],
      ],
      [["a", { n: [{}, {}] }]],
    ],
    [
      "with braces in a text",
      [
        ["a", '{"n":"}'],
        ["a", '{"}'],
      ],
      [["a", { n: "}{" }]],
    ],
  ])("stay apart and whole: %s", async (_how, pieces, calls) => {
    const events = pieces.map(([name, args]) =>
      event({ tool_calls: [{ index: 0, function: { name, arguments: args } }] }),
    );
    const client = await clientOf((response) => response.end(events.join("") + event({}, "tool_calls")));
    const reply = await client.invoke("Hi", { onToken() {} });
    expect(reply.tool_calls.map(({ name, args }) => [name, args])).toEqual(calls);
    expect(reply.invalid_tool_calls).toEqual([]);
  });
});

it("reads a stream past a byte order mark, however its characters are split", async () => {
  const client = await clientOf(async (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const byte of Buffer.from(`\ufeff${event({ content: "é😀" }, "stop")}`))
      await nextTurn(response.write(Buffer.of(byte)));
    response.end();
  });
  expect((await client.invoke("Hi", { onToken() {} })).text).toBe("é😀");
});

describe("in a run", () => {
  async function runWith(call) {
    const server = await scripted(() => ({
      text: "one two",
      tokenDelayMs: 5,
      usage: { inputTokens: 7, outputTokens: 3 },
    }));
    const client = clientAt(server.baseUrl);
    const state = AgentState.define(z.object({ text: z.string().default("") }), {
      fromQuery: () => ({}),
      toTaskResult: ({ text }) => ({ taskStatus: text ? "completed" : "working", content: text }),
    });
    class Graph extends AgentGraph {
      state = state;
      setup() {
        this.graphBuilder.addNode("call", async () => ({ text: (await call(client)).text })).addEdge(START, "call");
      }
    }
    const { content, usage } = await (await new Graph().compile()).run("go");
    expect([content, usage.byModel.m.totalTokens]).toEqual(["one two", 10]);
  }

  it("onToken is part of the run", async () => {
    const inRun = new Set();
    await runWith((client) => client.invoke("Hi", { onToken: () => inRun.add(currentRun() !== undefined) }));
    expect([...inRun]).toEqual([true]);
  });

  it("a handler that the environment turns on, as LangSmith's is, sees the graph and the call", async () => {
    const printed = vi.spyOn(console, "log").mockImplementation(() => {});
    vi.stubEnv("LANGCHAIN_VERBOSE", "true");
    onTestFinished(() => {
      vi.unstubAllEnvs();
      printed.mockRestore();
    });
    await runWith((client) => client.invoke("Hi"));
    expect(printed.mock.calls.join()).toMatch(/chain\/start.*llm\/end/s);
  });
});
