import { once } from "node:events";
import { createServer } from "node:http";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { Agent, agentTools } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startMockMcpServer, startModelServer } from "@bradk/testing";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { freePort, serve } from "./rig.js";

const KEY = "sk-a-secret-key";
const closing = (server) => {
  onTestFinished(async () => void (await server.close()));
  return server;
};
const modelAt = (baseUrl, more = {}) => ({
  provider: "openai",
  model: "m",
  baseUrl,
  apiKey: KEY,
  maxRetries: 0,
  ...more,
});
const readyz = async ({ url }) => (await fetch(`${url}/readyz`)).json();
const statuses = async (agent) =>
  Object.fromEntries((await readyz(agent)).dependencies.map(({ name, status }) => [name, status]));
const gauges = async ({ url }, headers = {}) =>
  (await (await fetch(`${url}/metrics`, { headers })).text()).match(/^bradk_dependency_up.*/gm) ?? [];
const pass = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);
/** Waits for these statuses, while the time between two checks goes by. */
const becomes = (agent, expected) =>
  expect
    .poll(() => {
      pass(10);
      return statuses(agent);
    })
    .toEqual(expected);

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true }));
afterEach(() => void vi.useRealTimers());

test("a model and its fallback of the same name each follow their calls, and one comes back while idle", async () => {
  const port = await freePort();
  const spare = closing(await startModelServer(() => "From the spare."));
  const llm = modelAt(`http://127.0.0.1:${port}/v1`, { fallbacks: [modelAt(spare.baseUrl)] });
  const agent = await serve(new Agent({ llm }));
  expect((await readyz(agent)).dependencies).toEqual([
    { kind: "model", name: "m", status: "unknown", checked_at: null },
    { kind: "model", name: "m (2)", status: "unknown", checked_at: null },
  ]);
  expect(await gauges(agent)).toEqual([]);

  expect((await agent.client.send("hi")).text).toBe("From the spare.");
  const reply = await fetch(`${agent.url}/readyz`);
  const body = await reply.text();
  expect([reply.status, JSON.parse(body).status]).toEqual([200, "ready"]);
  expect(body).not.toMatch(/127\.0\.0\.1|sk-|ECONN|reach/);
  expect(await gauges(agent)).toEqual([
    'bradk_dependency_up{kind="model",name="m"} 0',
    'bradk_dependency_up{kind="model",name="m (2)"} 1',
  ]);
  pass(600);
  await expect.poll(() => statuses(agent)).toEqual({ m: "down", "m (2)": "up" });

  const first = closing(await startModelServer([], { port }));
  await becomes(agent, { m: "up", "m (2)": "up" });
  expect([first.usage.totalTokens, first.requests.length, spare.requests.length]).toEqual([0, 0, 1]);
  expect(spare.refusals).toEqual([]);
});

test("a model whose server is loading is checked with its key until it has loaded, and then no more", async () => {
  const requests = [];
  let status = 503;
  const server = createServer(({ method, url, headers }, response) => {
    requests.push(`${method} ${url} ${headers.authorization}`);
    response.writeHead(status).end("{}");
  });
  await once(closing(server).listen(0, "127.0.0.1"), "listening");
  const agent = await serve(new Agent({ llm: modelAt(`http://127.0.0.1:${server.address().port}/v1`) }));
  await agent.client.send("hi");
  pass(600);
  await expect.poll(() => statuses(agent)).toEqual({ m: "down" });
  status = 200;
  await becomes(agent, { m: "up" });
  const made = requests.length;
  await becomes(agent, { m: "up" });
  expect(requests.slice(1)).toEqual(Array(made - 1).fill(`GET /v1/models Bearer ${KEY}`));
});

const failing = (status, message = "No.") => ({ error: { status, message } });
const ways = {
  "a client that was made elsewhere": async (script) => {
    const { baseUrl } = closing(await startModelServer(script));
    return new Agent({ llm: new ChatModelClient({ chatModelConfig: new ChatModelClientConfig(modelAt(baseUrl)) }) });
  },
  "a client that each task makes": async (script) => {
    const { baseUrl } = closing(await startModelServer(script));
    return async (query) =>
      (await new ChatModelClient({ chatModelConfig: new ChatModelClientConfig(modelAt(baseUrl)) }).invoke(query)).text;
  },
  "a LangChain model with no client": async (script) => {
    const model = new ScriptedModel(script);
    return new StateGraph(MessagesAnnotation)
      .addNode("talk", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addEdge(START, "talk");
  },
};

test.each(Object.keys(ways))("%s is down for its provider's faults, and not for a request's", async (way) => {
  const badKey = failing(400, "API key not valid.");
  const script = ["Fine.", failing(400), failing(503), "Fine.", badKey, "Fine.", failing(401)];
  const [agent, bystander] = [await serve(await ways[way](script)), await serve(() => "Hello.")];
  const seen = [];
  for (const _ of script) {
    await agent.client.send("hi");
    seen.push(...Object.values(await statuses(agent)));
  }
  expect(seen).toEqual(["up", "up", "down", "up", "down", "up", "down"]);
  expect(await statuses(bystander)).toEqual({});
  pass(301);
  expect(Object.values(await statuses(agent))).toEqual(["unknown"]);
});

test("servers and agents go down and come back on an idle agent, and no check calls a tool or starts a task", async () => {
  const net = closing(await startMockMcpServer({ read: () => "ok" }));
  const late = closing(await startMockMcpServer({ write: () => "ok" }));
  const worker = closing(await startMockAgent(() => "Done."));
  const mcpPort = await freePort();
  let tasks = 0;
  const startPeer = () => serve(() => `${++tasks}`, { exposeMcp: true, mcpPort });
  const peer = await startPeer();
  await late.close();
  const config = {
    mcpServers: [
      { name: "net", url: net.url },
      { name: "late", url: late.url, required: false },
    ],
    remoteAgents: [
      { name: "worker", url: worker.url },
      { name: "relayed", url: worker.url, forwardCredential: true },
      { name: "peer", url: peer.mcpUrl, protocol: "mcp" },
    ],
  };
  const agent = await serve(() => "Hello.", { config });
  const all = (status) => ({ net: status, late: status, worker: status, relayed: status, peer: status });
  expect(await statuses(agent)).toEqual({ ...all("up"), late: "down" });

  const before = worker.requests.length;
  await Promise.all(Array.from({ length: 20 }, () => readyz(agent)));
  expect(worker.requests).toHaveLength(before);
  pass(10);
  await Promise.all(Array.from({ length: 20 }, () => readyz(agent)));
  await expect.poll(() => worker.requests.length).toBe(before + 2);

  await Promise.all([net.close(), worker.close(), peer.close()]);
  await becomes(agent, all("down"));
  expect((await fetch(`${agent.url}/readyz`)).status).toBe(200);
  expect(await gauges(agent)).toContain('bradk_dependency_up{kind="mcp-server",name="net"} 0');

  await Promise.all([net.restart(), late.restart(), worker.restart(), startPeer()]);
  await becomes(agent, all("up"));
  expect(await gauges(agent)).toContain('bradk_dependency_up{kind="remote-agent",name="worker"} 1');
  expect([net.calls, late.calls, worker.messages, tasks]).toEqual([[], [], [], 0]);
});

test("a call that finds a server or an agent gone marks it at once, and a tool's or task's own failure does not", async () => {
  const net = closing(await startMockMcpServer({ read: () => Promise.reject(new Error("No such cell.")) }));
  const worker = closing(await startMockAgent(() => ({ state: "failed", text: "No." })));
  const llm = new ScriptedModel(({ messages, tools }) =>
    messages.at(-1).role === "tool"
      ? "Done."
      : { toolCalls: tools.map(({ name }) => ({ name, args: { query: "x" } })) },
  );
  const graph = (config) =>
    new Agent({ llm, tools: async () => [...(await config.listTools()), ...(await agentTools(config))] });
  const agent = await serve(
    { compile: (options) => graph(options.config).compile(options) },
    {
      config: {
        mcpServers: [{ name: "net", url: net.url }],
        remoteAgents: [{ name: "worker", url: worker.url, timeout: 1 }],
      },
    },
  );
  await agent.client.send("go");
  expect([net.calls.length, worker.messages.length]).toEqual([1, 1]);
  expect(await statuses(agent)).toMatchObject({ net: "up", worker: "up" });
  await Promise.all([net.close(), worker.close()]);
  await agent.client.send("go");
  expect(await statuses(agent)).toMatchObject({ net: "down", worker: "down" });
});

test("an agent that stops taking our token is down, although its card can be read", async () => {
  const port = await freePort();
  const startWorker = (token) => serve(() => "Done.", { port, config: { auth: { tokens: { lead: token } } } });
  const worker = await startWorker("the-first-token");
  const headers = { authorization: "Bearer the-first-token" };
  const agent = await serve(() => "Hello.", {
    config: { remoteAgents: [{ name: "worker", url: worker.url, headers }] },
  });
  await worker.close();
  const { logs } = await startWorker("another-token");
  await becomes(agent, { worker: "down" });
  expect(JSON.stringify([await readyz(agent), logs])).not.toContain("the-first-token");
});

test("a connector's connection that has no ping is left alone", async () => {
  const connection = { name: "Echo", card: { name: "Echo", description: "", skills: [] }, close: vi.fn() };
  const a2aAgent = vi.fn(async () => connection);
  const config = { remoteAgents: [{ name: "echo", url: `http://127.0.0.1:${await freePort()}` }] };
  await becomes(await serve(() => "Hello.", { config, connectors: [{ a2aAgent }] }), { echo: "up" });
  expect([a2aAgent.mock.calls.length, connection.close.mock.calls.length]).toEqual([1, 0]);
});
