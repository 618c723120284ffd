// Data that a model, a tool, a caller or another agent sends is kept or refused by name, and never changed.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { AgentConfig, requireApproval } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { mcpConnector } from "@bradk/mcp-bridge";
import { Agent, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startMockMcpServer } from "@bradk/testing";
import { ChatAnthropic } from "@langchain/anthropic";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent } from "langchain";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { counted, modelServer, SERVERS, scratchDatabase, serve, streamed } from "./rig.js";

const ID = "9007199254740993123";
const ROUNDED = String(Number(ID));
const NAMED = `The integer ${ID} at order.id is too large`;
const ARGS = `{"order":{"id":${ID}}}`;
const order = z.object({ order: z.object({ id: z.union([z.number(), z.string()]) }) });
const silent = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };
const lastSeen = (model) => model.requests.at(-1).messages.at(-1).text;

async function listen(listener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The mocks write JSON from numbers, so this puts the digits back into what they answer. Returns its address. */
async function unrounding(target) {
  const { origin } = new URL(target);
  const url = await listen(async (request, response) => {
    const { method, headers } = request;
    const { host: _host, "content-length": _length, ...rest } = headers;
    const answer = await fetch(origin + request.url, {
      method,
      headers: rest,
      body: (await text(request)) || undefined,
    });
    const body = (await answer.text()).replaceAll(ROUNDED, ID).replaceAll(origin, url);
    response.writeHead(answer.status, { "content-type": `${answer.headers.get("content-type")}` }).end(body);
  });
  return target.replace(origin, url);
}

describe("a model's call with a large integer", () => {
  const script = [ARGS, `{"order":{"id":"${ID}"}}`].map((args) => ({ toolCalls: [{ name: "refund", args }] }));

  test.each(Object.keys(SERVERS))("is sent back to %s, and only its correction is asked about", async (name) => {
    const model = await modelServer([...script, "Refunded."], SERVERS[name]);
    const proxy = await unrounding(new URL(model.baseUrl).origin);
    const proxied = JSON.parse(JSON.stringify(model.env).replaceAll(new URL(model.baseUrl).origin, proxy));
    const refund = counted("refund", () => "done", order);
    const { client } = await serve(new Agent({ tools: [requireApproval(refund)] }), proxied);
    const waiting = await client.send("Refund it");
    expect(lastSeen(model)).toContain(NAMED);
    expect(waiting.statusText).toContain(`{"order":{"id":"${ID}"}}`);
    await client.reply(waiting, "yes");
    expect(refund.calls).toEqual([{ order: { id: ID } }]);
  });

  const chatModels = {
    ChatOpenAI: (baseURL, streamUsage) =>
      new ChatOpenAI({ model: "m", apiKey: "k", streamUsage, configuration: { baseURL } }),
    ChatAnthropic: (url, streamUsage) =>
      new ChatAnthropic({ model: "m", apiKey: "k", streamUsage, anthropicApiUrl: new URL(url).origin }),
  };

  test.each([
    ["ChatOpenAI", true, NAMED],
    ["ChatOpenAI", false, NAMED],
    ["ChatAnthropic", true, NAMED],
    ["ChatAnthropic", false, "The integer at order.id is too large for a number, and may have been rounded"],
  ])("is an invalid call from %s, with streaming %s", async (name, streams, words) => {
    const model = await modelServer([script[0]]);
    const chatModel = chatModels[name](await unrounding(model.baseUrl), streams);
    const reply = await new ChatModelClient({ chatModel, tools: [counted("refund", () => "", order)] }).invoke("Go");
    expect([reply.tool_calls, reply.invalid_tool_calls[0].error]).toEqual([[], expect.stringContaining(words)]);
  });

  test.each(["blocking", "streamed"])("fails a %s task whose graph calls the model itself", async (mode) => {
    const model = await modelServer([script[0]]);
    const refund = counted("refund", () => "done", order);
    const { client } = await serve(createAgent({ model: chatModels.ChatOpenAI(model.baseUrl), tools: [refund] }), {});
    const task = await (mode === "streamed" ? streamed(client, "Go") : client.send("Go"));
    expect([task.state, task.statusText, refund.calls]).toEqual(["failed", expect.stringContaining(NAMED), []]);
  });
});

test("a local tool's bigint, map and set reach the model", async () => {
  const llm = new ScriptedModel([{ toolCalls: [{ name: "find" }] }, "Found."]);
  const found = { id: BigInt(ID), tags: new Set(["a"]), stock: new Map([["north", 2]]) };
  const find = tool(() => found, { name: "find", description: "Finds.", schema: z.object({}) });
  await (await new Agent({ llm, tools: [find] }).compile()).run("Go");
  expect(lastSeen(llm)).toBe(`{"id":"${ID}","tags":["a"],"stock":{"north":2}}`);
});

describe("an MCP result", () => {
  const RESULTS = {
    initialize: '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"S","version":"1"}}',
    "tools/list": `{"tools":[{"name":"find","inputSchema":{"type":"object","properties":{"n":{"type":"integer","maximum":${ID}}}}}]}`,
    "tools/call": `{"content":[],"structuredContent":{"id":${ID},"__proto__":{"é":1}}}`,
  };
  const answer = (results, line) => {
    const { id, method } = JSON.parse(line);
    return id === undefined
      ? ""
      : JSON.stringify({ jsonrpc: "2.0", id, result: 0 }).replace(/0}$/, results[method].concat("}"));
  };
  const overHttp = (type, frame) => async () => ({
    url: await listen(async (request, response) => {
      const json = request.method === "POST" && answer(RESULTS, await text(request));
      if (json) response.writeHead(200, { "content-type": type }).end(frame(json));
      else response.writeHead(request.method === "POST" ? 202 : 405).end();
    }),
  });
  const child = `require("readline").createInterface({ input: process.stdin })
    .on("line", (line) => console.log((${answer})(${JSON.stringify(RESULTS)}, line)))`;

  test.each([
    ["JSON", overHttp("application/json", (json) => json)],
    ["events", overHttp("text/event-stream", (json) => `data: ${json}\n\n`)],
    ["stdio", () => ({ command: process.execPath, args: ["-e", child] })],
  ])("keeps a large integer's digits over %s", async (_name, entry) => {
    const mcpServers = [{ name: "shop", ...(await entry()) }];
    const config = AgentConfig.from({ mcpServers }, { connectors: [mcpConnector], logger: silent, env: {} });
    onTestFinished(() => config.close());
    const [find] = await config.listTools();
    const { content, artifact } = await find.invoke({ type: "tool_call", id: "c", name: "find", args: {} });
    const exact = `{"id":"${ID}","__proto__":{"é":1}}`;
    expect([content, JSON.stringify(artifact[0].data)]).toEqual([exact, exact]);
    expect(typeof find.schema.properties.n.maximum).toBe("number");
  });

  test("that looks like a stored class breaks neither a pause nor a later turn", async () => {
    const structuredContent = { lc: 1, type: "constructor", id: ["no", "such", "Class"], kwargs: {} };
    const mcp = await startMockMcpServer({ find: () => ({ content: [], structuredContent }), apply: () => "applied" });
    onTestFinished(mcp.close);
    const llm = new ScriptedModel([
      { toolCalls: [{ name: "find" }] },
      { toolCalls: [{ name: "apply" }] },
      "One.",
      "Two.",
    ]);
    const graph = async (config) => new Agent({ llm, tools: await config.listTools() });
    const mcpServers = [{ name: "shop", url: mcp.url, requireApproval: ["apply"] }];
    const { client } = await serve(graph, {}, { mcpServers, persistence: scratchDatabase() });
    const { contextId } = await client.reply(await client.send("Go"), "yes");
    expect((await client.send("More", { contextId })).text).toBe("Two.");
    expect(llm.requests.at(-1).messages.map(({ text }) => text)).toContain(JSON.stringify(structuredContent));
  });
});

const graphOf = (answer) =>
  new StateGraph(MessagesAnnotation)
    .addNode("answer", async ({ messages }) => ({ messages: [new AIMessage(await answer(messages.at(-1).text))] }))
    .addEdge(START, "answer");

test.each([
  { version: "1.0", streaming: true },
  { version: "0.3", streaming: false },
])("a remote agent's large integer keeps its digits: %o", async (options) => {
  const worker = await startMockAgent(
    () => [{ artifact: [{ kind: "data", data: { id: Number(ID) } }] }, { state: "completed" }],
    options,
  );
  onTestFinished(worker.close);
  const remoteAgents = [{ name: "shop", url: await unrounding(worker.url) }];
  const graph = (config) => graphOf(async (query) => JSON.stringify(await config.remoteAgent("shop").call(query)));
  const { client } = await serve(graph, {}, { remoteAgents });
  expect((await client.send("Go")).text).toContain(`{"id":"${ID}"}`);
});

describe("a caller's", () => {
  async function send(method, role, part, metadata = "{}") {
    const { client } = await serve(
      graphOf((query) => query),
      {},
    );
    const message = `{"messageId":"m","role":"${role}","parts":[${part}],"metadata":${metadata}}`;
    const body = `{"jsonrpc":"2.0","id":1,"method":"${method}","params":{"message":${message}}}`;
    const headers = { "content-type": "application/json", "a2a-version": role === "user" ? "0.3" : "1.0" };
    return (await fetch(client.url, { method: "POST", headers, body })).text();
  }

  describe.each([
    ["message/send", "user"],
    ["SendMessage", "ROLE_USER"],
  ])("%s", (method, role) => {
    test("with a large integer in its data is refused, and in its metadata keeps the digits", async () => {
      const refused = await send(method, role, `{"data":{"resume":${ID}}}`);
      expect(refused).toContain(`The integer ${ID} at params.message.parts[0].data.resume is too large`);
      expect(await send(method, role, '{"text":"hi"}', `{"sent_ns":${ID}}`)).toContain(`"sent_ns":"${ID}"`);
    });

    test("keeps a key named __proto__", async () => {
      const data = '{"__proto__":{"admin":true}}';
      const answer = await send(method, role, `{"data":${data}}`);
      expect([answer.includes(`"data":${data}`), answer.includes(JSON.stringify(data))]).toEqual([true, true]);
    });
  });
});
