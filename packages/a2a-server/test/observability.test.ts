import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ask, BradkError, currentRun } from "@bradk/core";
import { MemoryStore } from "@bradk/core/spi";
import { Agent, agentTools, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startMockMcpServer, startTraceReceiver, TestClient } from "@bradk/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { card, collect, graphOf, latch, serve } from "./rig.js";

const [TRACE, SPAN] = ["a1".repeat(16), "b2".repeat(8)];
const traceparent = `00-${TRACE}-${SPAN}-01`;
const closing = (server) => {
  onTestFinished(() => server.close());
  return server;
};

/** Serves an `Agent` whose model makes these calls with the user's text, and then repeats their results. */
function member(name, calls, { tools = [], ...options } = {}) {
  const llm = new ScriptedModel(({ messages }) => {
    const usage = { inputTokens: 10, outputTokens: 3 };
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    if (turn.length > 1 || calls.length === 0) return { text: turn.at(-1).text, usage };
    return { toolCalls: calls.map((name) => ({ name, args: { query: turn[0].text } })), usage };
  });
  const compile = (compiling) => {
    const { config } = compiling;
    const all = async () => [...tools, ...(await config.listTools()), ...(await agentTools(config))];
    return new Agent({ llm, tools: all, instructions: "PRIVATE rules", config: { maxToolCalls: 500 } }).compile(
      compiling,
    );
  };
  return serve({ compile }, { card: { ...card, name }, ...options });
}

const toolOf = (name, run) => tool(run, { name, description: name, schema: z.object({ query: z.string() }) });
const broken = toolOf("broken", ({ query }) => Promise.reject(new Error(`Cannot do ${query}`)));

/** Each span as the names from the top of its trace down to it, without the nodes. */
function pathsOf(spans) {
  const pathOf = (span) => {
    const parent = spans.find(({ spanId }) => spanId === span.parentSpanId);
    const above = parent ? pathOf(parent) : span.parentSpanId ? [span.parentSpanId] : [];
    return span.name.startsWith("node ") ? above : [...above, span.name];
  };
  return spans.map((span) => pathOf(span).join(" > "));
}

describe("traces", () => {
  test.each(["a2a", "mcp"])("a team over %s is one tree across an approval, with no content", async (protocol) => {
    const traces = closing(await startTraceReceiver());
    const { env } = traces;
    const net = closing(await startMockMcpServer({ apply: ({ query }) => `applied ${query}` }));
    const mcpServers = [{ name: "net", url: net.url, requireApproval: true }];
    const w = await member("W", ["broken", "apply"], { env, tools: [broken], config: { mcpServers }, exposeMcp: true });
    const remoteAgents = [{ name: "w", protocol, url: protocol === "mcp" ? w.mcpUrl : w.url }];
    const s = await member("S", ["call_w"], { env, config: { remoteAgents } });

    const done = await s.client.reply(await s.client.send("PRIVATE plan"), "yes");
    expect(done.text).toBe("applied PRIVATE plan");
    await Promise.all([s.close(), w.close()]);

    const { spans } = traces;
    const named = (name) => spans.filter((span) => span.name === name);
    const toWorker = "execute_tool call_w > invoke_agent W > invoke_agent W";
    expect(spans.filter((span) => !span.parentSpanId)).toHaveLength(1);
    expect(pathsOf(spans).filter((path) => !path.startsWith("invoke_agent S"))).toEqual([]);
    expect(pathsOf(spans)).toEqual(
      expect.arrayContaining([
        `invoke_agent S > ${toWorker} > chat ScriptedModel`,
        `invoke_agent S > invoke_agent S > ${toWorker} > execute_tool apply`,
      ]),
    );
    const [{ traceId }] = spans;
    expect(new Set(spans.map((span) => span.traceId)).size).toBe(1);
    const taskLines = [...s.logs, ...w.logs].filter((line) => line.taskId);
    expect(new Set(taskLines.map((line) => line.traceId))).toEqual(new Set([traceId]));
    expect(net.calls[0].meta.traceparent).toBe(`00-${traceId}-${named("execute_tool apply")[0].spanId}-01`);

    expect(named("chat ScriptedModel")).toHaveLength(4);
    const [chat] = named("chat ScriptedModel");
    expect(spans.find(({ spanId }) => spanId === chat.parentSpanId).name).toMatch(/^node /);
    expect(chat).toMatchObject({
      kind: "client",
      attributes: {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "ScriptedModel",
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 3,
      },
    });
    expect(named("invoke_agent S").map(({ attributes }) => attributes)).toMatchObject([
      { "bradk.task.id": done.id, "gen_ai.conversation.id": done.contextId, "bradk.task.state": "input-required" },
      { "bradk.task.state": "completed", "bradk.usage.total_tokens": 52 },
    ]);
    expect(spans.filter(({ error }) => error !== undefined)).toMatchObject([
      { name: "execute_tool broken", error: "", attributes: { "error.type": "tool_error" } },
    ]);
    expect(JSON.stringify(traces.requests)).not.toContain("PRIVATE");
  });

  test("content is recorded when the config asks for it", async () => {
    const traces = closing(await startTraceReceiver());
    const telemetry = { endpoint: traces.url, protocol: "http/json", "capture-content": true };
    const agent = await member("S", ["broken"], { tools: [broken], config: { telemetry } });
    await agent.client.send("this");
    await agent.close();
    const last = (name) => traces.spans.findLast((span) => span.name === name);
    expect(last("execute_tool broken")).toMatchObject({
      error: "Cannot do this",
      attributes: { "gen_ai.tool.call.arguments": '{"query":"this"}' },
    });
    expect(JSON.parse(last("chat ScriptedModel").attributes["gen_ai.input.messages"])).toMatchObject([
      { role: "system", parts: [{ type: "text", content: "PRIVATE rules" }] },
      { role: "user", parts: [{ type: "text", content: "this" }] },
      { role: "assistant", parts: [{ type: "tool_call", name: "broken", arguments: { query: "this" } }] },
      { role: "tool", parts: [{ type: "tool_call_response" }] },
    ]);
    expect(last("invoke_agent S").attributes["gen_ai.output.messages"]).toContain("Cannot do this");
  });

  test.each([
    ["a header", { headers: { traceparent } }, {}],
    ["the metadata, as the Python kit sends it", {}, { metadata: { traceparent } }],
  ])("the caller's trace in %s goes on after a reply that has none", async (_where, client, send) => {
    const traces = closing(await startTraceReceiver());
    const fail = () => Promise.reject(new BradkError("no_such_cell", "There is no PRIVATE cell."));
    const agent = await serve(async () => (await ask("Sure?")) && fail(), { env: traces.env });
    await agent.client.reply(await new TestClient(agent.url, client).send("go", send), "yes");
    await agent.close();
    expect(traces.spans.filter(({ kind }) => kind === "server")).toMatchObject([
      { traceId: TRACE, parentSpanId: SPAN, error: undefined },
      { traceId: TRACE, parentSpanId: SPAN, error: "", attributes: { "error.type": "no_such_cell" } },
    ]);
    expect(JSON.stringify(traces.requests)).not.toContain("PRIVATE");
  });

  test("twenty tasks at once keep to their own traces", async () => {
    const traces = closing(await startTraceReceiver());
    const agent = await member("S", ["broken"], { tools: [broken], env: traces.env });
    const tasks = await Promise.all(Array.from({ length: 20 }, () => agent.client.send("go")));
    await agent.close();
    const pairs = traces.spans.map(({ traceId, attributes }) => `${attributes["gen_ai.conversation.id"]} ${traceId}`);
    const logged = tasks.map(
      ({ id, contextId }) => `${contextId} ${agent.logs.find((line) => line.taskId === id).traceId}`,
    );
    expect(new Set(pairs)).toEqual(new Set(logged));
    expect(new Set(traces.spans.map(({ traceId }) => traceId)).size).toBe(20);
  });

  test("a cancel ends the spans of what was running", async () => {
    const traces = closing(await startTraceReceiver());
    const started = latch();
    const slow = toolOf("slow", () => new Promise(() => started.open()));
    const agent = await member("S", ["slow"], { tools: [slow], env: traces.env });
    const task = await agent.client.send("go", { blocking: false });
    await started.opened;
    await agent.client.cancel(task.id);
    await agent.close();
    expect(pathsOf(traces.spans)).toContain("invoke_agent S > execute_tool slow");
    expect(traces.spans.at(-1)).toMatchObject({ error: undefined, attributes: { "bradk.task.state": "canceled" } });
  });

  test("tasks finish while an export hangs", async () => {
    const sockets = [];
    const silent = createServer((socket) => sockets.push(socket.resume())).listen(0, "127.0.0.1");
    await once(silent, "listening");
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${silent.address().port}`,
      OTEL_EXPORTER_OTLP_TIMEOUT: "600000",
      OTEL_BSP_SCHEDULE_DELAY: "1",
    };
    const agent = await serve((query) => query, { env });
    await agent.client.send("one");
    await expect.poll(() => sockets.length).toBe(1);
    expect((await agent.client.send("two")).text).toBe("two");
    for (const socket of sockets)
      socket.end("HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    silent.on("connection", (socket) => socket.end("HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n"));
    await agent.close();
    silent.close();
    expect(agent.logs.filter(({ level }) => level >= 40)).toMatchObject([
      { msg: expect.stringContaining("are dropped") },
    ]);
  });
});

describe("with telemetry off", () => {
  async function team(options = {}) {
    const net = closing(await startMockMcpServer({ read: () => "42" }));
    const worker = closing(await startMockAgent(() => "done", { name: "W" }));
    const config = { mcpServers: [{ name: "net", url: net.url }], remoteAgents: [{ name: "w", url: worker.url }] };
    return { net, worker, ...(await member("S", ["read", "call_w"], { config, ...options })) };
  }

  test.each([{ OTEL_SDK_DISABLED: "TRUE" }, { OTEL_TRACES_EXPORTER: "none" }])(
    "%j sends no span, and the caller's trace is passed on as it came",
    async (off) => {
      const traces = closing(await startTraceReceiver());
      const { url, net, worker, logs, close } = await team({ env: { ...traces.env, ...off } });
      const headers = { traceparent, tracestate: "vendor=1" };
      await new TestClient(url, { headers }).send("go");
      await close();
      expect(net.calls[0].headers).toMatchObject(headers);
      expect(worker.messages[0].headers).toMatchObject(headers);
      expect(logs.find((line) => line.taskId).traceId).toBe(TRACE);
      expect(traces.requests).toEqual([]);
    },
  );

  test.each([undefined, "nonsense", `00-${"0".repeat(32)}-${SPAN}-01`])(
    "a task that came with the trace %s gets one of its own, and passes it on",
    async (sent) => {
      const { url, net, worker, logs } = await team();
      await new TestClient(url, { headers: sent ? { traceparent: sent } : {} }).send("go");
      await expect.poll(() => logs.some((line) => line.taskId)).toBe(true);
      const { traceId } = logs.find((line) => line.taskId);
      expect(traceId).toMatch(/^(?!0+$)[\da-f]{32}$/);
      expect(net.calls[0].meta.traceparent).toMatch(new RegExp(`^00-${traceId}-[\\da-f]{16}-01$`));
      expect(worker.messages[0].headers.traceparent).toBe(net.calls[0].meta.traceparent);
    },
  );

  test("every line of a run has its ids, whichever logger it was written to", async () => {
    const net = closing(await startMockMcpServer({ read: () => "42" }));
    const worker = closing(await startMockAgent(() => [{ state: "input-required", text: "Which?" }]));
    const config = {
      mcpServers: [{ name: "net", url: net.url, required: false }],
      remoteAgents: [{ name: "w", url: worker.url, timeout: 1 }],
    };
    const afterwards = latch();
    const compile = (options) => {
      const { logger } = options.config;
      const part = logger.child({ part: "tuner" });
      return graphOf(async () => {
        currentRun().logger.info({}, "the run's");
        logger.info({}, "the agent's");
        part.info({}, "a child's");
        void afterwards.opened.then(() => logger.info({}, "after the run"));
        await options.config.listTools();
        await options.config.remoteAgent("w").call("tune", { relayQuestions: false });
        await worker.close();
        return "done";
      }).compile(options);
    };
    const agent = await serve({ compile }, { config });
    await net.close();
    const before = agent.logs.length;
    const task = await new TestClient(agent.url, { headers: { traceparent } }).send("go");
    await expect.poll(() => agent.logs.some(({ msg }) => msg === "The task is completed.")).toBe(true);
    const lines = agent.logs.slice(before).filter(({ level }) => level >= 30);
    expect(lines.map(({ msg }) => msg).join("\n")).toMatch(
      /run's\n.*agent's\n.*child's\n.*tools of.*\n.*not be cancelled/,
    );
    for (const line of lines)
      expect(line).toMatchObject({ taskId: task.id, contextId: task.contextId, traceId: TRACE });
    afterwards.open();
    await afterwards.opened;
    expect(agent.logs.find(({ msg }) => msg === "after the run")).not.toHaveProperty("taskId");
  });
});

describe("as a process", () => {
  async function run(files, env = {}) {
    const directory = await mkdtemp(join(tmpdir(), "bradk-observed-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    for (const [name, text] of Object.entries(files)) await writeFile(join(directory, name), text);
    const args = [
      "--import=tsx",
      "--conditions=@bradk/source",
      join(import.meta.dirname, "observed-agent.ts"),
      directory,
    ];
    return new Promise((resolve) =>
      execFile(process.execPath, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) => {
        const logs = stdout.split("\n").flatMap((line) => (line ? [env.TERMINAL ? line : JSON.parse(line)] : []));
        const loaded = [...new Set(stderr.match(/(?<=^(?:imported|required) ).*/gm))];
        resolve({ code: error?.code ?? 0, logs, loaded, stderr });
      }),
    );
  }

  test("with telemetry off no SDK is loaded, and the log is JSON", async () => {
    const { code, logs, loaded } = await run({});
    // prom-client imports the API, which is only interfaces.
    expect({ code, loaded }).toEqual({ code: 0, loaded: ["@opentelemetry/api"] });
    expect(logs.find((line) => line.taskId).traceId).toMatch(/^[\da-f]{32}$/);
  });

  test("on a terminal the log is for people, and still has the task's ids", async () => {
    const { logs } = await run({}, { TERMINAL: "1", NO_COLOR: "1" });
    expect(logs).toContainEqual(
      expect.stringMatching(/^\[[\d:.]+\] .*INFO.*The task is completed\..*"taskId".*"traceId"/),
    );
  });

  test("variables in .env turn it on, and SIGTERM sends the last spans", async () => {
    await using traces = await startTraceReceiver();
    const lines = Object.entries({ ...traces.env, OTEL_BSP_SCHEDULE_DELAY: 600_000 }).map((pair) => pair.join("="));
    const { loaded } = await run({ ".env": lines.join("\n") });
    expect(loaded).toContain("@opentelemetry/sdk-trace");
    expect(traces.spans.map(({ name }) => name)).toEqual(["node work", "invoke_agent Observed"]);
  });

  test("without the package, a config that asks fails the start", async () => {
    const files = { "config.yaml": "telemetry: { output: [{ type: console }] }" };
    const { code, stderr } = await run(files, { HIDE: "@bradk/telemetry" });
    expect(code).toBe(1);
    expect(stderr).toMatch(/@bradk\/telemetry is not installed. Run: (npm install|pnpm add) @bradk\/telemetry/);
  });

  test("without the package, a variable that asks is a warning", async () => {
    const { code, logs } = await run({}, { HIDE: "@bradk/telemetry", OTEL_TRACES_EXPORTER: "console" });
    expect(code).toBe(0);
    expect(logs[0].msg).toMatch(/^OTEL_TRACES_EXPORTER is set, but .* (npm install|pnpm add) @bradk\/telemetry$/);
  });
});

describe("metrics", () => {
  /** Each series of `/metrics` with its value. */
  async function scrape(url, headers = {}) {
    const response = await fetch(`${url}/metrics`, { headers });
    expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
    const lines = (await response.text()).split("\n").filter((line) => line && !line.startsWith("#"));
    return Object.fromEntries(lines.map((line) => [line.replace(/ \S+$/, ""), Number(line.split(" ").at(-1))]));
  }

  test("they count this agent's own tasks, tokens and calls, once each across a pause", async () => {
    const w = await member("W", ["asking"], { tools: [toolOf("asking", () => ask("Which?"))] });
    const s = await member("S", ["broken", "call_w"], {
      tools: [broken],
      config: { remoteAgents: [{ name: "w", url: w.url }] },
    });
    const waiting = await s.client.send("go");
    expect(await scrape(s.url)).toMatchObject({ 'bradk_tasks_open{state="waiting"}': 1 });
    await collect(s.client.stream("that one", { taskId: waiting.id }));
    expect(await scrape(s.url)).toMatchObject({
      'bradk_tasks_total{state="submitted"}': 1,
      'bradk_tasks_total{state="input-required"}': 1,
      'bradk_tasks_total{state="completed"}': 1,
      'bradk_tasks_total{state="failed"}': 0,
      'bradk_tasks_open{state="waiting"}': 0,
      'bradk_task_duration_seconds_count{state="input-required"}': 1,
      'bradk_task_duration_seconds_count{state="completed"}': 1,
      bradk_time_to_first_token_seconds_count: 1,
      'bradk_tokens_total{model="ScriptedModel",direction="input"}': 20,
      'bradk_tokens_total{model="ScriptedModel",direction="output"}': 6,
      'bradk_model_calls_total{model="ScriptedModel"}': 2,
      'bradk_tool_calls_total{tool="broken"}': 1,
      'bradk_tool_errors_total{tool="broken"}': 1,
      'bradk_tool_calls_total{tool="call_w"}': 1,
      'bradk_tool_errors_total{tool="call_w"}': 0,
      'bradk_remote_calls_total{agent="W"}': 1,
      process_resident_memory_bytes: expect.any(Number),
    });
  });

  test("the queue's depth is the tasks that have not started", async () => {
    const gate = latch();
    const agent = await serve(() => gate.opened, { config: { limits: { maxRunningTasks: 1 } } });
    for (const text of ["a", "b", "c"]) await agent.client.send(text, { blocking: false });
    await expect
      .poll(() => scrape(agent.url))
      .toMatchObject({ bradk_queue_depth: 2, 'bradk_tasks_open{state="working"}': 1 });
    gate.open("done");
  });

  test("tools past the hundredth share a series", async () => {
    const names = Array.from({ length: 103 }, (_, index) => `tool_${index}`);
    const agent = await member("S", names, { tools: names.map((name) => toolOf(name, () => "ok")) });
    await agent.client.send("go");
    const series = await scrape(agent.url);
    expect(Object.keys(series).filter((name) => name.startsWith("bradk_tool_calls_total"))).toHaveLength(101);
    expect(series['bradk_tool_calls_total{tool="other"}']).toBe(3);
  });

  test("they need a token when the agent does", async () => {
    const agent = await serve(() => "done", { config: { auth: { tokens: { prometheus: "scrape-token" } } } });
    expect((await fetch(`${agent.url}/metrics`)).status).toBe(401);
    expect(await scrape(agent.url, { authorization: "Bearer scrape-token" })).toMatchObject({ bradk_store_up: 1 });
  });

  test.each([
    ["fails", () => Promise.reject(new BradkError("store_unavailable", "down"))],
    ["hangs", () => new Promise(() => {})],
  ])("they are served when the store %s, without what only it knows", async (_how, outage) => {
    class Flaky extends MemoryStore {
      down = false;
      count() {
        return this.down ? outage() : super.count();
      }
    }
    const store = new Flaky();
    const agent = await serve(() => "done", { store });
    await agent.client.send("go");
    await scrape(agent.url);
    store.down = true;
    const series = await scrape(agent.url);
    store.down = false;
    expect(series).toMatchObject({ bradk_store_up: 0, 'bradk_tasks_total{state="completed"}': 1 });
    expect(Object.keys(series).filter((name) => /queue_depth|tasks_open/.test(name))).toEqual([]);
  });
});
