import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { ask, currentRun } from "@bradk/core";
import { MemoryStore } from "@bradk/core/spi";
import { ChatModelClient } from "@bradk/llm";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockMcpServer, TestClient } from "@bradk/testing";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { collect, graphOf, latch, raw, serve } from "./rig.js";

const TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const expose = (graph, options = {}) => serve(graph, { exposeMcp: true, ...options });
const untilAborted = () => delay(600_000, undefined, { signal: currentRun().signal });

function spend(tokens) {
  const chatModel = new ScriptedModel([{ text: "ok", usage: { inputTokens: tokens, outputTokens: 0 } }]);
  return new ChatModelClient({ chatModel }).invoke("hi");
}

/** A `graphOf` whose function is made from the agent's config. */
function withConfig(make) {
  let answer;
  const graph = graphOf((query) => answer(query));
  const setup = graph.setup.bind(graph);
  return Object.assign(graph, {
    async setup(config) {
      answer = await make(config);
      setup();
    },
  });
}

/** Two stores that hold the same tasks and hear each other's news, as those of two replicas do. */
function twinStores() {
  const store = new MemoryStore();
  const listeners = [];
  return [0, 1].map((own) => {
    const broadcast = {
      listen: (listener) => (listeners[own] = listener),
      publish: (news) => listeners[1 - own]?.(news),
    };
    const get = (_target, key) => (key === "broadcast" ? broadcast : (store[key]?.bind?.(store) ?? store[key]));
    return new Proxy(store, { get });
  });
}

/** The official client. */
async function connect(url, headers = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  onTestFinished(() => client.close());
  const call = (args, options = {}, _meta = {}) =>
    client.callTool({ name: "call_agent", arguments: args, _meta }, undefined, options);
  return { client, call };
}

/** Hands requests to the targets in turn, and drops a response that is quiet for `idleMs`. */
async function balancer(targets, idleMs = 0) {
  let turn = 0;
  const server = createServer((incoming, response) => {
    const { method, headers, url } = incoming;
    const onward = request(
      new URL(url, targets[turn++ % targets.length]),
      { method, headers, agent: false },
      (reply) => {
        reply.on("error", () => response.destroy()).pipe(response.writeHead(reply.statusCode, reply.headers));
      },
    );
    incoming.pipe(onward).on("error", () => response.destroy());
    response.setTimeout(idleMs, () => response.destroy()).on("close", () => onward.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, mcpUrl: `${url}/mcp`, cut: () => server.closeAllConnections() };
}

describe("the agent as an MCP server", () => {
  test("the official client lists and calls the two tools, and sees progress, state and usage", async () => {
    const { open, opened } = latch();
    const agent = await expose(async (query) => {
      await spend(7);
      currentRun().status("Counting");
      await opened;
      return `${query} ${JSON.stringify(currentRun().input.metadata)}`;
    });
    const { client, call } = await connect(agent.mcpUrl);
    expect(client.getServerVersion().name).toBe("Test Agent");
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["get_agent_card", "call_agent"]);
    expect(JSON.parse((await client.callTool({ name: "get_agent_card" })).content[0].text).name).toBe("Test Agent");

    const onprogress = ({ message }) => message === "Counting" && open();
    const {
      content,
      structuredContent: result,
      isError,
    } = await call({ query: "hi" }, { onprogress }, { traceparent: TRACE });
    expect([content[0].text, isError]).toEqual([`hi {"traceparent":"${TRACE}"}`, false]);
    expect(content[1].text).toContain(result.context_id);
    expect(result).toMatchObject({ state: "completed", usage: { total_tokens: 7 } });
    expect(await agent.client.get(result.task_id)).toMatchObject({ state: "completed", contextId: result.context_id });
  });

  test("a question is answered by calling again with the context id", async () => {
    const { call } = await connect((await expose(() => `${ask("How many?", { schema: z.int() }) * 2}`)).mcpUrl);
    const asked = await call({ query: "go", context_id: null });
    const { context_id } = asked.structuredContent;
    expect(asked).toMatchObject({
      isError: false,
      content: [{ text: "How many?" }, { text: expect.stringMatching(`input-required.*${context_id}`) }],
      structuredContent: { question: { response_schema: { type: "integer" } } },
    });
    expect((await call({ query: "1", context_id, question_id: "another" })).structuredContent.state).not.toBe(
      "completed",
    );
    expect((await call({ query: "21", context_id })).content).toEqual([{ type: "text", text: "42" }]);
  });

  test("files come as blocks, and failures and bad arguments as error results that leak nothing", async () => {
    const parts = [
      { kind: "file", bytes: "aGk=", mediaType: "image/png" },
      { kind: "data", data: { a: 1 } },
    ];
    const agent = await expose((query) =>
      query === "draw" ? { taskStatus: "completed", content: "Here", parts } : Promise.reject(new Error("sk-secret")),
    );
    const { client, call } = await connect(agent.mcpUrl);
    expect((await call({ query: "draw", context_id: "c" })).content).toMatchObject([
      { text: "Here" },
      { type: "image", data: "aGk=" },
      { text: '{"a":1}' },
    ]);
    const failed = await call({ query: "fail" });
    expect(failed).toMatchObject({
      isError: true,
      structuredContent: { state: "failed", error: { code: "internal" } },
    });
    expect(JSON.stringify(failed)).not.toContain("sk-secret");
    for (const args of [
      {},
      { query: 5 },
      { query: " " },
      { query: "a", context_id: 5 },
      { query: "a", context_id: "x".repeat(300) },
    ]) {
      expect(await call(args)).toMatchObject({
        isError: true,
        structuredContent: { error: { code: "invalid_input" } },
      });
    }
    await expect(client.callTool({ name: "other" })).rejects.toThrow(/no such tool/);
  });

  test("only a long message id makes a resend, and a reused request id is a new message", async () => {
    let runs = 0;
    const { mcpUrl } = await expose(() => `${++runs}`);
    const { call } = await connect(mcpUrl);
    const texts = [];
    for (const message_id of ["1", "1", ...Array(2).fill(randomUUID())])
      texts.push((await call({ query: "go", message_id })).content[0].text);
    expect(texts).toEqual(["1", "2", "3", "3"]);
    const headers = { accept: "application/json, text/event-stream", "mcp-session-id": "s" };
    const body = (query) => ({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "call_agent", arguments: { query } },
    });
    expect((await raw(mcpUrl, { headers, body: body("a") })).text).toContain('"text":"4"');
    expect((await raw(mcpUrl, { headers, body: body("b") })).text).toContain('"text":"5"');
    expect((await raw(mcpUrl, { headers, body: body("a") })).text).toContain('"text":"6"');
  });

  test("requests alternate between two replicas, and a cancel through one stops a call made through the other", async () => {
    const [store, twin] = twinStores();
    const answer = (query) => (query === "hang" ? untilAborted() : "42");
    const replicas = [await expose(answer, { store }), await expose(answer, { store: twin })];
    const { client, call } = await connect((await balancer(replicas.map(({ mcpUrl }) => mcpUrl))).mcpUrl);
    for (const _ of replicas) expect((await client.listTools()).tools).toHaveLength(2);
    expect((await call({ query: "go" })).content[0].text).toBe("42");

    for (const message_id of [undefined, randomUUID()]) {
      const stop = new AbortController();
      let taskId;
      const onprogress = ({ _meta }) => {
        taskId ??= _meta?.task_id;
        stop.abort();
      };
      await expect(call({ query: "hang", message_id }, { signal: stop.signal, onprogress })).rejects.toThrow();
      await expect.poll(async () => (await store.get(taskId)).state).toBe("canceled");
    }
  });

  test("hanging up leaves the task running, and another caller cannot cancel it", async () => {
    const { open, opened } = latch();
    const agent = await expose(() => opened, {
      config: { auth: { tokens: { alice: "alice-token", bob: "bob-token" } } },
    });
    const as = (name) => ({ authorization: `Bearer ${name}-token` });
    const alice = await connect(agent.mcpUrl, as("alice"));
    const { _meta } = await new Promise((onprogress) => alice.call({ query: "go" }, { onprogress }).catch(() => {}));
    const headers = {
      ...as("bob"),
      accept: "application/json, text/event-stream",
      "mcp-session-id": alice.client.transport.sessionId,
    };
    const post = (message) => raw(agent.mcpUrl, { headers, body: { jsonrpc: "2.0", ...message } });
    expect((await post({ method: "notifications/cancelled", params: { requestId: 1 } })).status).toBe(202);
    expect((await post({ id: 9, method: "bradk/cancel", params: { task_id: _meta.task_id } })).status).toBe(200);
    await alice.client.close();
    open("done");
    const client = new TestClient(agent.url, { headers: as("alice") });
    expect((await client.waitFor(_meta.task_id, "completed")).text).toBe("done");
  });

  test("keep-alives carry a quiet call through a proxy that drops idle connections", async () => {
    const agent = await expose(() => delay(2500, "late"), { config: { limits: { keepAlive: 0.1 } } });
    const { call } = await connect((await balancer([agent.mcpUrl], 2000)).mcpUrl);
    expect((await call({ query: "go" }, { timeout: 20_000 })).content[0].text).toBe("late");
  });
});

describe.each(["mcp", "a2a"])("a supervisor whose worker speaks %s", (protocol) => {
  async function team(work, limits = {}, toMessage = (query) => query) {
    const card = { name: "Worker", description: "Works.", defaultInputModes: ["*/*"] };
    const worker = await expose(work, { card });
    const proxy = await balancer([protocol === "mcp" ? worker.mcpUrl : worker.url]);
    const settings = {
      limits,
      remoteAgents: [{ name: "w", url: protocol === "mcp" ? proxy.mcpUrl : proxy.url, protocol }],
    };
    const graph = withConfig((config) => async (query) => {
      const { taskStatus, content, parts } = await config
        .remoteAgent("Worker")
        .call(toMessage(query))
        .catch(({ result }) => result);
      return { taskStatus: "completed", content: `${taskStatus}: ${content}`, parts };
    });
    const { client } = await serve(graph, { config: settings });
    const states = async () => (await worker.client.list()).map(({ state }) => state);
    return { client, states, cut: proxy.cut };
  }

  test("relays progress, a question and its answer, data and usage, with one task at the worker", async () => {
    const parts = [{ kind: "data", data: { cells: 3 } }];
    const { client, states } = await team(async () => {
      await spend(120);
      currentRun().status("Planning");
      const { cell } = ask("Which?", { schema: z.object({ cell: z.string() }) });
      await spend(230);
      return { taskStatus: "completed", content: `Tuned ${cell}`, parts };
    });
    const events = await collect(client.stream("go"));
    expect(events.map(({ statusText }) => statusText)).toContain("Worker: Planning");
    expect(events.at(-1)).toMatchObject({ state: "input-required", statusText: "Which?" });
    const done = await client.reply(events.at(-1), { resume: { cell: "A" } });
    expect(done).toMatchObject({
      text: "completed: Tuned A",
      metadata: { usage_by_agent: { Worker: { total_tokens: 350 } } },
    });
    expect(JSON.stringify(done)).toContain('{"cells":3}');
    expect(await states()).toEqual(["completed"]);
  });

  test("sends a file of 6 MiB", async () => {
    const file = { kind: "file", bytes: Buffer.alloc(6 * 2 ** 20).toString("base64") };
    const size = () => `${Buffer.byteLength(currentRun().input.parts[0].bytes, "base64") / 2 ** 20} MiB`;
    const { client } = await team(size, {}, () => [file]);
    expect((await client.send("go")).text).toBe("completed: 6 MiB");
  });

  test("bills and reports a worker that fails", async () => {
    const { client } = await team(() => spend(50).then(() => Promise.reject(new Error("no"))));
    expect(await client.send("go")).toMatchObject({
      text: expect.stringMatching(/^failed: /),
      metadata: { usage_total: { total_tokens: 50 } },
    });
  });

  test.each([
    ["working", untilAborted],
    ["input-required", () => ask("Which?")],
  ])("cancels a worker that is %s", async (state, work) => {
    const { client, states } = await team(work);
    const { id } = await client.send("go", { blocking: false });
    await expect.poll(states).toEqual([state]);
    await client.waitFor(id, state);
    await client.cancel(id);
    await expect.poll(states).toEqual(["canceled"]);
  });

  test("follows the same task after the connection is cut", async () => {
    const { open, opened } = latch();
    const { client, states, cut } = await team(() => opened);
    const answer = client.send("go");
    await expect.poll(states).toEqual(["working"]);
    cut();
    open("42");
    expect((await answer).text).toBe("completed: 42");
    expect(await states()).toEqual(["completed"]);
  });

  test("stops the worker when the budget runs out", async () => {
    let calls = 0;
    const { client, states } = await team(
      async () => {
        for (; calls < 11; calls++) await spend(100);
        return untilAborted();
      },
      { maxTokens: 1000 },
    );
    // Only A2A carries shares. Over MCP the supervisor learns of the overrun from the bill.
    const total_tokens = protocol === "a2a" ? 1000 : 1100;
    expect(await client.send("go")).toMatchObject({ state: "failed", metadata: { usage_total: { total_tokens } } });
    await expect.poll(states).toEqual(["canceled"]);
  });
});

test("a worker over MCP that lost its task starts it afresh, and a cancel reaches the new one", async () => {
  const workerThatSays = (text) =>
    expose(() => {
      currentRun().status(text);
      return untilAborted();
    });
  const [before, after] = [await workerThatSays("Before"), await workerThatSays("After")];
  const targets = [before.mcpUrl];
  const proxy = await balancer(targets);
  const graph = withConfig((config) => async (query) => (await config.remoteAgent("w").call(query)).content);
  const { client } = await serve(graph, {
    config: { remoteAgents: [{ name: "w", url: proxy.mcpUrl, protocol: "mcp" }] },
  });
  const { id } = await client.send("go", { blocking: false });
  const status = async () => (await client.get(id)).statusText;
  await expect.poll(status).toMatch(/Before/);
  targets[0] = after.mcpUrl;
  proxy.cut();
  await expect.poll(status).toMatch(/After/);
  await before.client.cancel((await before.client.list())[0].id);
  await client.cancel(id);
  await expect.poll(() => after.client.list()).toMatchObject([{ state: "canceled" }]);
});

describe("an agent with MCP tools", () => {
  async function agentWith(tools, entry, settings = {}) {
    const net = await startMockMcpServer(tools);
    onTestFinished(net.close);
    const config = { ...settings, mcpServers: [{ name: "net", url: net.url, ...entry }] };
    const llm = new ScriptedModel(({ messages }) => {
      const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
      return results.length > 0
        ? results.join("|")
        : { toolCalls: Object.keys(tools).map((name) => ({ name, args: {} })) };
    });
    const graph = withConfig(async (config) => {
      const agent = new Agent({ llm, tools: await config.listTools() });
      return (query) => agent.run(query);
    });
    return { net, ...(await serve(graph, { config })) };
  }

  test("a tool that errs and one that hangs each give the model an error result, and it still answers", async () => {
    const errs = () => ({ isError: true, content: [{ type: "text", text: "Cell locked" }] });
    const { client } = await agentWith({ errs, hangs: () => new Promise(() => {}) }, { timeout: 1 });
    expect(await client.send("go")).toMatchObject({
      state: "completed",
      text: expect.stringMatching(/Cell locked.*\|.*timed out after 1 s/s),
    });
  });

  test.each([true, false])(
    "callers at once never get each other's credential (forwarding: %s)",
    async (forwardCredential) => {
      const names = ["alice", "bob", "carol", "dave"];
      const { open, opened } = latch();
      const whoami = async (_args, { headers }) => {
        if (net.calls.length === names.length) open();
        await opened;
        return headers.authorization;
      };
      const auth = { tokens: Object.fromEntries(names.map((name) => [name, `${name}-token`])) };
      const { net, url } = await agentWith(
        { whoami },
        { forwardCredential, headers: { Authorization: "Bearer own" } },
        { auth },
      );
      const tasks = names.map((name) =>
        new TestClient(url, { headers: { authorization: `Bearer ${name}-token` } }).send("go"),
      );
      expect((await Promise.all(tasks)).map(({ text }) => text)).toEqual(
        names.map((name) => `Bearer ${forwardCredential ? `${name}-token` : "own"}`),
      );
    },
  );
});
