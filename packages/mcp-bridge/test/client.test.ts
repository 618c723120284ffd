import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { engineOf, type Task } from "@bradk/core/runtime";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mcpConnector } from "../src/index.js";
import { configOf, hang, here, listen, rig, runnerOf, serve } from "./rig.js";

/** Fails on anything outside the part of JSON Schema that OpenAI, Anthropic and Google all document. */
function expectPortable(schema: object) {
  const {
    type,
    description,
    properties = {},
    required = [],
    items,
    anyOf = [],
    enum: values = [],
    ...rest
  } = { ...schema } as Record<string, never>;
  expect(Object.keys(rest).filter((key) => !/^(min|max)(imum|Length|Items)$/.test(key))).toEqual([]);
  expect(typeof (type ?? description ?? anyOf[0]?.["type" as never])).toBe("string");
  expect(items !== undefined).toBe(type === "array");
  expect(values.filter((value) => typeof value !== "string" || !value)).toEqual([]);
  expect(Object.keys(properties)).toEqual(expect.arrayContaining(required));
  for (const child of [...Object.values(properties), ...anyOf, ...(items ? [items] : [])])
    expectPortable(child as object);
}

describe("the reference server", () => {
  const home = dirname(createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/package.json"));
  const overStdio = async () => ({ command: process.execPath, args: [join(home, "dist/index.js"), "stdio"] });
  const overHttp = async () => {
    const child = fork(join(here, "everything-http.mjs"), {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      execArgv: [],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return { url: `http://127.0.0.1:${(await once(child, "message"))[0]}/mcp` };
  };

  test.each([
    ["stdio", overStdio],
    ["HTTP", overHttp],
  ])("over %s: tools, progress, questions, prompts and resources", async (_name, start) => {
    const { config, call } = configOf({ mcpServers: [{ name: "all", ...(await start()) }] });
    for (const tool of await config.listTools()) expectPortable(tool.schema);
    expect(await call("get-sum", { a: 2, b: 3 })).toBe("The sum of 2 and 3 is 5.");
    expect(await call("get-tiny-image")).toMatch(/\[Image: image\/png, \d+ bytes, not shown\]/);
    expect(await call("get-resource-links", { count: 1 })).toContain("[Link to demo://");
    expect(JSON.parse(await call("get-structured-content", { location: "Chicago" }))).toHaveProperty("humidity");

    const runner = await runnerOf(config, () => call("trigger-long-running-operation", { duration: 0.3, steps: 3 }));
    const statuses = [];
    for await (const event of runner.stream("go")) if (event.type === "status") statuses.push(event.text);
    expect(statuses.join()).toMatch(/trigger-long-running-operation: \d of 3/);

    const asking = await runnerOf(config, (query) =>
      call(`trigger-${query}`, { url: "https://example.com/pay", errorPath: true }),
    );
    const say = async (text: string) => (await asking.run(text, { threadId: "t" })).content;
    expect(await say("elicitation-request")).toContain("Please provide inputs");
    expect(await say('{"name":"engineer"}')).toContain("Name: engineer");
    expect(await say("url-elicitation")).toContain("Open https://modelcontextprotocol.io/");
    expect(await say("done")).toContain("Open https://example.com/pay");
    expect(await say("cancel")).toContain("declined");

    const server = await config.mcpServer("mcp-servers/everything");
    expect(server.instructions).toMatch(/\w/);
    expect((await server.listPrompts()).map(({ name }) => name)).toContain("args-prompt");
    expect((await server.getPrompt("args-prompt", { city: "Turin" }))[0]?.text).toContain("Turin");
    const [resource] = await server.listResources();
    expect(await server.readResource(resource?.uri ?? "")).toMatchObject([
      { kind: "text", text: expect.stringMatching(/\w/) },
    ]);
  });
});

describe("results", () => {
  const text = (text: string) => ({ type: "text", text });
  const blob = (mimeType: string) => ({ type: "resource", resource: { uri: "file:///a", mimeType, blob: "aGk=" } });

  test("every kind reaches the model as text", async () => {
    const cases = [
      [{ content: [text("a"), text("b")] }, "a\nb"],
      [{ content: [] }, "The tool ran, and returned nothing."],
      [{}, "The tool ran, and returned nothing."],
      [{ content: [{ type: "audio", data: "aGk=", mimeType: "audio/wav" }] }, "[Audio: audio/wav, 2 bytes, not shown]"],
      [{ content: [blob("text/csv")] }, "[Resource file:///a]\nhi"],
      [{ content: [blob("application/pdf")] }, "[Resource file:///a: application/pdf, 2 bytes, not shown]"],
      [{ content: [{ type: "resource_link", uri: "file:///a", name: "A" }] }, "[Link to file:///a: A]"],
      [{ content: [], structuredContent: { a: 1 } }, '{"a":1}'],
      [{ content: [text("Found")], structuredContent: { a: 1 } }, 'Found\n{"a":1}'],
      [{ content: [text('{ "a": 1 }')], structuredContent: { a: 1 } }, '{ "a": 1 }'],
      [{ content: [text("hi")], structuredContent: { result: "hi" } }, "hi"],
      [{ content: [text("hi")], structuredContent: { content: "hi" } }, "hi"],
      [{ content: [text("hi")], structuredContent: { content: [text("hi")] } }, "hi"],
      [{ content: [text("a"), text("b")], structuredContent: { result: ["a", "b"] } }, "a\nb"],
      [{ content: [text('{"a":1}')], structuredContent: { result: [{ a: 1 }] } }, '{"a":1}'],
      [{ content: [text("hi")], structuredContent: { text: "hi", id: 1 } }, 'hi\n{"text":"hi","id":1}'],
      [
        { content: [{ ...text("hi"), annotations: { audience: ["user"] } }], structuredContent: { result: "hi" } },
        "[A part for the user only, not shown]",
      ],
      [{ content: [{ type: "video", id: 1 }] }, '{"type":"video","id":1}'],
    ];
    const { call } = await rig({ give: ({ result }) => result as object });
    for (const [result, shown] of cases) expect(await call("give", { result })).toBe(shown);
  });

  test("a result has to fit its tool's outputSchema", async () => {
    const properties = { id: { type: "integer" }, at: { type: "string", format: "date-time" } };
    const outputSchema = { type: "object", properties, required: ["id"] };
    const { call, mock } = await rig({ give: { outputSchema, run: ({ result }) => result as object } });
    const give = (structuredContent?: object) => call("give", { result: { content: [], structuredContent } });
    expect(await give({ id: 1, at: "2026-01-01T10:00:00" })).toContain('"id":1');
    expect(await give({ id: "9007199254740993" })).toContain("9007199254740993");
    await expect(give({ id: "one" })).rejects.toThrow(/give ran, but .* outputSchema at "id": .*Expected "integer"/);
    await expect(give()).rejects.toThrow(/has no structuredContent/);
    await expect(call("give", { result: { isError: true, content: [text("No")] } })).rejects.toThrow(/^No$/);
    expect(mock.calls).toHaveLength(5);
  });

  test("an image's bytes are the message's artifact", async () => {
    const { tool } = await rig({ draw: () => ({ content: [{ type: "image", data: "aGk=", mimeType: "image/png" }] }) });
    const message = await (await tool("draw")).invoke({ type: "tool_call", id: "1", name: "draw", args: {} });
    expect(message.artifact).toEqual([{ kind: "file", bytes: "aGk=", mediaType: "image/png" }]);
  });

  test("isError, a protocol error, a malformed result and a huge one are errors, and the next call works", async () => {
    const { call } = await rig({
      flagged: () => ({ isError: true, content: [text("No such cell")] }),
      throws: () => Promise.reject(new Error("Broken")),
      malformed: () => ({ content: 5 }),
      sized: ({ mib }) => "x".repeat(Number(mib) * 2 ** 20),
    });
    await expect(call("flagged")).rejects.toMatchObject({ code: "tool_error", message: "No such cell" });
    await expect(call("throws")).rejects.toThrow('The MCP server "Mock MCP" answered with an error: Broken');
    await expect(call("malformed")).rejects.toThrow(/malformed result/);
    await expect(call("sized", { mib: 33 })).rejects.toThrow(/limit of 32 MiB/);
    expect(await call("sized", { mib: 5 })).toHaveLength(5 * 2 ** 20);
  });
});

describe("schemas", () => {
  const $defs = {
    Node: {
      type: "object",
      properties: { id: { type: "integer" }, kids: { type: "array", items: { $ref: "#/$defs/Node" } } },
      required: ["id"],
    },
  };
  const field = (schema: object) => ({
    type: "object",
    properties: { x: schema },
    required: ["x", "ghost"],
    $defs,
    additionalProperties: false,
  });
  const branch = (op: string, name: string) => ({
    properties: { op: { const: op }, [name]: { type: "string" } },
    required: ["op", name],
  });

  test("each is made portable, still takes what the server takes, and still refuses a wrong type", async () => {
    const cases: [object, unknown, unknown][] = [
      [field({ $ref: "#/$defs/Node" }), { x: { id: 1, kids: [{ id: 2, kids: [] }] } }, { x: { id: "1" } }],
      [field({ type: ["string", "null"], format: "uri", default: "a" }), { x: null }, { x: 1 }],
      [field({ type: "string", nullable: true, pattern: "(?P<python>x)" }), { x: null }, { x: 1 }],
      [field({ type: "array" }), { x: [1, [2], {}] }, { x: 1 }],
      [field({ prefixItems: [{ type: "string" }, { type: "number" }] }), { x: ["a", 1] }, { x: "a" }],
      [field({ enum: [1, "a", ""] }), { x: 1 }, { x: true }],
      [field({ oneOf: [{ const: "a" }, { type: "number", exclusiveMinimum: 0 }] }), { x: 2 }, { x: "b" }],
      [
        field({ allOf: [{ $ref: "#/$defs/Node" }, { properties: { b: { type: "boolean" } } }] }),
        { x: { id: 1, b: true } },
        { x: { id: 1, b: 1 } },
      ],
      [field({ type: "object", additionalProperties: { type: "number" } }), { x: { a: 1 } }, { x: [] }],
      [field({ $ref: "#/$defs/Missing" }), { x: 1 }, {}],
      [{ oneOf: [branch("get", "key"), branch("put", "value")] }, { op: "put", value: "v" }, { op: "drop" }],
      [{ $ref: "#/$defs/Node", $defs }, { id: 1 }, {}],
    ];
    const run = (args: object) => JSON.stringify(args);
    const { tool } = await rig(
      Object.fromEntries(cases.map(([inputSchema], index) => [`t${index}`, { inputSchema, run }])),
    );
    for (const [index, [, good, bad]] of cases.entries()) {
      const made = await tool(`t${index}`);
      expect(made.schema).toMatchObject({ type: "object", properties: {} });
      expect(made.schema).not.toHaveProperty("anyOf");
      expectPortable(made.schema);
      expect(JSON.parse(await made.invoke(good))).toEqual(good);
      await expect(made.invoke(bad)).rejects.toThrow(/did not match/);
    }
    expect((await tool("t1")).schema).toHaveProperty("properties.x.description", '(default: "a") (format: "uri")');
  });

  test("references that multiply stay small", async () => {
    const level = (n: number) => ({
      properties: Object.fromEntries([..."abcd"].map((key) => [key, { $ref: `#/$defs/${n + 1}` }])),
    });
    const inputSchema = { ...level(-1), $defs: Array.from({ length: 30 }, (_, n) => level(n)) };
    const { tool } = await rig({ big: { inputSchema, run: () => "" } });
    expect(JSON.stringify((await tool("big")).schema).length).toBeLessThan(100_000);
  });
});

describe.each([
  ["Streamable HTTP", {}, {}],
  ["SSE by type", { type: "sse" }, { transport: "sse" }],
  ["SSE by fallback", {}, { transport: "sse" }],
] as const)("over %s", (_name, entry, options) => {
  test("the list is paged, cached, and renewed when it changes", async () => {
    const { mock, names } = await rig({ a: hang, b: hang, c: hang }, entry, { ...options, pageSize: 2 });
    expect(await names()).toEqual(["a", "b", "c"]);
    await expect.poll(() => mock.setTools({ d: hang }).then(names)).toEqual(["d"]);
    await expect
      .poll(async () => mock.listings - (await Promise.all([names(), names()]).then(() => mock.listings)))
      .toBe(0);
  });

  test("a call that a restart cuts is not sent again, and the next finds a new session", async () => {
    const { mock, tool } = await rig({ apply: hang, read: () => "42" }, entry, options);
    const [apply, read] = [await tool("apply"), await tool("read")];
    const applying = apply.invoke({}).catch((error) => error.message);
    await expect.poll(() => mock.calls.length).toBe(1);
    await mock.restart();
    expect(await applying).toMatch(/may have run, so it was not sent again/);
    expect(await Promise.all([1, 2, 3].map(() => read.invoke({})))).toEqual(["42", "42", "42"]);
    expect(mock.calls.map(({ name }) => name)).toEqual(["apply", "read", "read", "read"]);
  });

  test("calls at once carry their own trace, in the header and in _meta", async () => {
    const { config, call } = await rig(
      { trace: (_args, { headers, meta }) => `${headers.traceparent} ${meta.traceparent}` },
      entry,
      options,
    );
    const engine = engineOf(await runnerOf(config, () => call("trace")));
    const save = async () => {};
    const packer = { pack: (json) => ({ text: JSON.stringify(json), hashes: [] }) };
    const traced = async (id: string) => {
      const messages = [{ parts: [{ kind: "text", text: "go" }] }];
      // Only the fields that a run reads.
      const task = { id, contextId: id, messages, terms: { depth: 0, limits: {} } } as Task;
      const storage = { durable: false, steps: new Map() };
      const job = { task, threadId: id, ...storage, save, packer, logger: config.logger };
      const tracing = { traceNodes: false, traceHeaders: () => ({ traceparent: id }) };
      return (await engine.execute({ ...job, ...tracing, onEvent() {} })).result.content;
    };
    expect(await Promise.all(["a", "b", "c"].map(traced))).toEqual(["a a", "b b", "c c"]);
  });

  test("cancelling the run cancels the call", async () => {
    const { mock, config, call } = await rig(
      { slow: (_args, { progress }) => progress("Halfway").then(hang) },
      entry,
      options,
    );
    const runner = await runnerOf(config, () => call("slow"));
    for await (const event of runner.stream("go")) if (event.type === "status" && event.text === "slow: Halfway") break;
    await expect.poll(() => mock.calls[0]?.signal.aborted).toBe(true);
  });
});

describe("time and outages", () => {
  test("a call times out at the entry's limit, not at the SDK's 60 s, and the server is told", async () => {
    const finish: ((text: string) => void)[] = [];
    const { mock, tool } = await rig(
      { slow: () => new Promise<string>((resolve) => finish.push(resolve)) },
      { timeout: 90 },
    );
    const slow = await tool("slow");
    const { setTimeout: realTimeout } = globalThis;
    const started = async (count: number) => {
      while (finish.length < count) await new Promise((resolve) => realTimeout(resolve, 5));
    };
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());

    const patient = slow.invoke({});
    await started(1);
    vi.advanceTimersByTime(89_000);
    finish[0]?.("done");
    expect(await patient).toBe("done");

    const late = slow.invoke({});
    await started(2);
    vi.advanceTimersByTime(90_000);
    vi.useRealTimers();
    await expect(late).rejects.toThrow(/timed out after 90 s/);
    await expect.poll(() => mock.calls[1]?.signal.aborted).toBe(true);
  });

  test("an optional server that is down leaves the other's tools, and is used whenever it is up", async () => {
    const [up, flaky] = [await serve({ a: hang }), await serve({ b: hang })];
    await flaky.close();
    const { config, names } = configOf({
      mcpServers: [
        { name: "up", url: up.url },
        { name: "flaky", url: flaky.url, required: false },
      ],
    });
    await config.connect();
    expect(await names()).toEqual(["a"]);
    await flaky.restart();
    await expect.poll(names).toEqual(["a", "b"]);
    await Promise.all([flaky.close(), up.close()]);
    await expect.poll(names).toEqual(["a"]);
    await flaky.setTools({ c: hang });
    await flaky.restart();
    await expect.poll(names).toEqual(["a", "c"]);
  });
});

describe("a name that two servers share", () => {
  async function twins(entry = {}) {
    const tools = { apply: () => "applied" };
    const [lab, live] = await Promise.all([serve(tools), serve(tools)]);
    const mcpServers = Object.entries({ lab, live }).map(([name, { url }]) => ({
      name,
      url,
      required: false,
      ...entry,
    }));
    return { lab, live, ...configOf({ mcpServers }) };
  }

  test("never passes from one that goes down to one that comes up, which would get its approved call", async () => {
    const { lab, live, names } = await twins({ requireApproval: true });
    await live.close();
    expect(await names()).toEqual(["apply"]);
    await lab.close();
    await live.restart();
    await expect.poll(names).toEqual(["live_apply"]);
  });

  test("is known from require-approval while one is down, so that it is the same in every process", async () => {
    const { live, names } = await twins({ requireApproval: ["apply"] });
    await live.close();
    expect(await names()).toEqual(["lab_apply"]);
    await live.restart();
    await expect.poll(names).toEqual(["lab_apply", "live_apply"]);
  });
});

describe("a server's HTTP", () => {
  const results: Record<string, object> = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "S", version: "1" } },
    "tools/list": { tools: [{ name: "read" }] },
    "tools/call": { content: [{ type: "text", text: "42" }] },
  };

  test("a stream that it leaves open after the answer is closed", async () => {
    let open = 0;
    const url = await listen(async (request, response) => {
      if (request.method !== "POST") return response.writeHead(405).end();
      const { id, method } = (await json(request)) as { id?: number; method: string };
      if (id === undefined) return response.writeHead(202).end();
      open++;
      response.on("close", () => open--).writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result: results[method] })}\n\n`);
    });
    const { config, call } = configOf({ mcpServers: [{ name: "s", url }] });
    expect(await call("read")).toBe("42");
    // Only the handshake's is left, which ends with the session.
    await expect.poll(() => open).toBe(1);
    await config.close();
    await expect.poll(() => open).toBe(0);
  });

  test.each([
    ["a bradk agent", { [TEAM_EXTENSION]: {} }, []],
    ["another agent", {}, ["notifications/cancelled"]],
  ])(
    "a call to %s that is given up is hung up, and cancelled unless that is a bradk agent",
    async (_name, experimental, told) => {
      const tools = [{ name: "get_agent_card" }, { name: "call_agent" }];
      const answers: Record<string, object> = {
        initialize: { ...results.initialize, capabilities: { tools: {}, experimental } },
        "tools/list": { tools },
        "tools/call": { content: [{ type: "text", text: '{"name":"A"}' }] },
      };
      const stop = new AbortController();
      const afterwards: string[] = [];
      let hungUp = false;
      const url = await listen(async (request, response) => {
        if (request.method !== "POST") return response.writeHead(405).end();
        const { id, method, params } = (await json(request)) as {
          id?: number;
          method: string;
          params?: { name?: string };
        };
        if (stop.signal.aborted) afterwards.push(method);
        if (id === undefined) return response.writeHead(202).end();
        if (params?.name === "call_agent") {
          response.on("close", () => (hungUp = true));
          return stop.abort(new Error("enough"));
        }
        response.writeHead(200, { "content-type": "application/json" });
        response.end(JSON.stringify({ jsonrpc: "2.0", id, result: answers[method] ?? {} }));
      });
      const { config } = configOf({ remoteAgents: [{ name: "a", url, protocol: "mcp" }] });
      const options = { signal: stop.signal, logger: config.logger, directory: here };
      const agent = await mcpConnector.mcpAgent(config.settings.remoteAgents[0] ?? expect.unreachable(), options);
      onTestFinished(() => agent.close());
      const message = {
        parts: [{ kind: "text" as const, text: "hi" }],
        messageId: "m",
        contextId: "c",
        terms: { depth: 1 },
      };
      const updates = agent.send(message, { headers: {}, signal: stop.signal })[Symbol.asyncIterator]();
      await expect(updates.next()).rejects.toThrow("enough");
      await expect.poll(() => hungUp).toBe(true);
      await expect.poll(() => afterwards).toEqual(told);
    },
  );

  test("a redirect is followed within the origin, and one beyond it is an error that shows no path", async () => {
    const other = await serve({ read: () => "wrong" });
    const url = await listen((request, response) => {
      const location = request.url === "/my-key" ? "/my-key/" : `${other.url}/my-key`;
      response.writeHead(307, { location }).end();
    });
    const { names } = configOf({ mcpServers: [{ name: "s", url: `${url}/my-key` }] });
    const message = await names().catch((error) => error.message);
    expect(message).toMatch(/HTTP 307. Configure its final address/);
    expect(message).not.toContain("my-key");
    expect(other.listings).toBe(0);
  });
});

describe("a child process", () => {
  const entry = {
    name: "child",
    command: process.execPath,
    args: ["child-server.mjs", "$HOME; a b"],
    cwd: "test",
    env: { KEY: "sk-very-secret" },
  };

  test("gets its folder, its arguments as written and a minimal environment, and its stderr is logged", async () => {
    vi.stubEnv("OPENAI_API_KEY", "ours");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { config, call, logs } = configOf({ mcpServers: [entry] });
    const about = JSON.parse(await call("about"));
    expect(about).toMatchObject({
      cwd: here,
      args: ["$HOME; a b"],
      env: { KEY: "sk-very-secret", PATH: process.env.PATH },
    });
    expect(about.env).not.toHaveProperty("OPENAI_API_KEY");
    await expect.poll(() => logs).toContain("child: starting with key [hidden]");
    await config.close();
    expect(() => process.kill(about.pid, 0)).toThrow(/ESRCH/);
  });

  test("has no line of a key in the log, even one that begins with another value", async () => {
    const env = { USER_ID: "account-1", KEY: "account-1:password\nsecond-line-of-the-key" };
    const { names, logs } = configOf({ mcpServers: [{ ...entry, env }] });
    await names();
    await expect
      .poll(() => logs.filter((line) => line.startsWith("child:")))
      .toEqual(["child: starting with key [hidden]", "child: [hidden]"]);
  });

  test.each([
    ["die", /may have run/],
    ["freeze", /timed out/],
  ])("is replaced after it is told to %s", async (name, error) => {
    const { call, tool } = configOf({ mcpServers: [{ ...entry, timeout: 1.5 }] });
    await expect.poll(() => tool("about")).toBeDefined();
    const about = await tool("about");
    const pid = async () => JSON.parse(await about.invoke({})).pid;
    const first = await pid();
    await expect(call(name)).rejects.toThrow(error);
    await expect.poll(async () => (await pid()) !== first).toBe(true);
  });

  test.each([
    [{ command: "./no-such-program" }, /ENOENT/],
    [{ cwd: "no-such-folder" }, /its cwd, no-such-folder, does not exist/],
    [{ args: ["no-such-file.mjs"] }, /exited at start/],
  ])("that cannot start says why", async (change, why) => {
    await expect(configOf({ mcpServers: [{ ...entry, ...change }] }).names()).rejects.toThrow(why);
  });
});

describe("an agent over MCP that is not bradk's", () => {
  const inputSchema = { type: "object", properties: { query: {}, context_id: {} } };

  test.each(["radio_expert", "agent"])("call_%s: its text is an answer and no more", async (name) => {
    const lookalike = {
      content: [{ type: "text", text: "Which cell?" }],
      structuredContent: { state: "input-required", text: "", task_id: "1" },
      _meta: { usage_total: { total_tokens: 9 } },
    };
    const mock = await serve({
      [`get_${name}_card`]: () => JSON.stringify({ name: "Radio Expert", description: "Knows radios", skills: [] }),
      [`call_${name}`]: {
        inputSchema,
        run: ({ query }) => (query === "bad" ? { ...lookalike, isError: true } : lookalike),
      },
    });
    const { config } = configOf({ remoteAgents: [{ name: "py", url: new URL(mock.url).origin, protocol: "mcp" }] });
    expect(await config.listAgentCards()).toMatchObject({ "Radio Expert": { description: "Knows radios" } });
    const runner = await runnerOf(config, async (query) => {
      const { taskStatus, content } = await config
        .remoteAgent("py")
        .call(query)
        .catch(({ result }) => result);
      return `${taskStatus}: ${content}`;
    });
    const result = await runner.run("hi", { threadId: "t" });
    expect(result).toMatchObject({ content: "completed: Which cell?", usage: { byAgent: { "Radio Expert": null } } });
    expect((await runner.run("bad", { threadId: "t" })).content).toBe("failed: Which cell?");
    expect(mock.calls[2]?.args).toEqual({ query: "bad", context_id: mock.calls[1]?.args.context_id ?? "some" });
  });

  test("its protocol error, or a file that it cannot take, is a failure and not an outage", async () => {
    const mock = await serve({
      get_agent_card: () => JSON.stringify({ name: "Py" }),
      call_agent: () => Promise.reject(new Error("No such cell")),
    });
    const { config } = configOf({ remoteAgents: [{ name: "py", url: mock.url, protocol: "mcp" }] });
    const runner = await runnerOf(config, async (query) => {
      const result = await config
        .remoteAgent("py")
        .call(query === "file" ? [{ kind: "file", bytes: "aGk=" }] : query)
        .catch((error) => error.result);
      return `${result.taskStatus}: ${result.content}`;
    });
    expect((await runner.run("hi")).content).toMatch(/^failed: .*No such cell/);
    expect((await runner.run("file")).content).toMatch(/^failed: .*takes only text/);
  });

  test("a server with other tools is no agent", async () => {
    const { config } = configOf({
      remoteAgents: [{ name: "x", url: (await serve({ a: hang })).url, protocol: "mcp" }],
    });
    await expect(config.listAgentCards()).rejects.toThrow(/not an agent. List it under mcp-servers/);
  });
});
