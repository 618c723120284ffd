import { AgentConfig, compileGraph } from "@bradk/core";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import { type MockAgentOptions, type MockAgentScript, type MockAgentStep, startMockAgent } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { type A2AUpdate, a2aConnector, type ConnectA2AOptions, connectA2A } from "../src/index.js";

const TEAM = { capabilities: { streaming: true, extensions: [{ uri: TEAM_EXTENSION }] } };
const NEVER = new Promise(() => {});
const say = (text: string) => ({ parts: [{ kind: "text" as const, text }] });
const usage = (tokens: number) => ({ input_tokens: tokens, output_tokens: 0, total_tokens: tokens, inference_time: 1 });

async function serve(script: MockAgentScript | MockAgentStep[], options?: MockAgentOptions) {
  const mock = await startMockAgent(Array.isArray(script) ? () => script : script, options);
  onTestFinished(mock.close);
  return mock;
}

async function rig(script: MockAgentScript | MockAgentStep[], options?: MockAgentOptions, own?: ConnectA2AOptions) {
  const mock = await serve(script, options);
  const count = (operation: string) => mock.requests.filter((request) => request.operation === operation).length;
  return { mock, count, agent: await connectA2A(mock.url, own) };
}

async function all(updates: AsyncIterable<A2AUpdate>) {
  const seen = [];
  for await (const update of updates) seen.push(update);
  return seen;
}
const last = async (updates: AsyncIterable<A2AUpdate>) => (await all(updates)).at(-1);

function gate() {
  let open = () => {};
  const wait = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { wait, open };
}

/** Answers the first `times` requests of one operation in the agent's place. */
function atFirst(operation: string, reply: ReturnType<NonNullable<MockAgentOptions["intercept"]>>, times = 1) {
  let left = times;
  return (request: { operation: string }) => (request.operation === operation && left-- > 0 ? reply : undefined);
}

describe("finding the agent", () => {
  test.each([
    ["agent.json", { cardPath: "/.well-known/agent.json" }, ""],
    ["a card under a path", { cardPath: "/a/.well-known/agent-card.json", path: "/a" }, "/a/"],
    ["agent.json under a path", { cardPath: "/a/.well-known/agent.json", path: "/a/rpc" }, "/a"],
    ["a root card that names the configured path", { path: "/rpc" }, "/rpc"],
    ["the card's own address", {}, "/.well-known/agent-card.json"],
    ["a card with no url or version", { version: "0.3", card: { url: undefined, protocolVersion: undefined } }, ""],
    ["a card with no capabilities or skills", { card: { capabilities: undefined, skills: null } }, ""],
    [
      "snake_case keys",
      {
        card: {
          supportedInterfaces: undefined,
          supported_interfaces: [{ protocol_binding: "JSONRPC", protocol_version: "1.0" }],
        },
      },
      "",
    ],
  ] as const)("%s", async (_name, options, path) => {
    const mock = await serve(() => "found", options);
    expect(await last((await connectA2A(mock.url + path)).send(say("hi")))).toMatchObject({ text: "found" });
  });

  test("a malformed skill or extension is left out, and the others stay", async () => {
    const capabilities = { extensions: [null, { uri: TEAM_EXTENSION }] };
    const { agent } = await rig([], { card: { skills: ["tilt", { name: "Tune", input_modes: [] }], capabilities } });
    expect(agent.card.skills).toEqual([{ id: "", name: "Tune", description: "", tags: [], inputModes: [] }]);
    expect(agent.grant).toBeDefined();
  });

  test("keeps to the configured origin, with the card's path", async () => {
    const other = await serve(() => "wrong");
    const { agent } = await rig(() => "right", { version: "0.3", path: "/rpc", card: { url: `${other.url}/rpc` } });
    expect(await last(agent.send(say("hi")))).toMatchObject({ text: "right" });
    expect(other.requests).toEqual([]);
  });

  test("keeps a gateway's prefix when the card names only its own root", async () => {
    const other = await serve(() => "wrong");
    const options = { cardPath: "/gw/.well-known/agent-card.json", path: "/gw", card: { url: other.url } };
    const mock = await serve(() => "right", { version: "0.3", ...options });
    expect(await last((await connectA2A(`${mock.url}/gw`)).send(say("hi")))).toMatchObject({ text: "right" });
  });

  test("follows a redirect within the origin, and none beyond it", async () => {
    const other = await serve(() => "wrong");
    const to = (location: string) => ({ status: 307, headers: { location } });
    const near = await rig(() => "right", { intercept: atFirst("stream", to("/?moved")) });
    expect(await last(near.agent.send(say("hi")))).toMatchObject({ text: "right" });
    const far = await rig(() => "", { intercept: atFirst("stream", to(other.url)) });
    await expect(last(far.agent.send(say("hi")))).rejects.toThrow(/redirects to http.*not followed/);
    const card = await serve(() => "", { intercept: () => to(`${other.url}/.well-known/agent-card.json`) });
    await expect(connectA2A(card.url)).rejects.toThrow(/not followed/);
    expect(other.requests).toEqual([]);
  });

  test("says what is wrong when there is no usable agent", async () => {
    const at = async (options: MockAgentOptions, path = "") => connectA2A((await serve([], options)).url + path);
    await expect(at({}, "/another-agent")).rejects.toMatchObject({ code: "invalid_card" });
    await expect(at({ card: { name: "" } })).rejects.toThrow(/not a card with a name/);
    await expect(at({ card: { supportedInterfaces: [{ protocolBinding: "GRPC" }] } })).rejects.toThrow(/neither/);
    await expect(at({ intercept: () => ({ status: 401 }) })).rejects.toMatchObject({ code: "unauthorized" });
    await expect(connectA2A("localhost:9900")).rejects.toMatchObject({ code: "invalid_input" });
    const silent = await serve([], { intercept: () => "hang" });
    await expect(connectA2A(silent.url, { timeoutMs: 50 })).rejects.toMatchObject({ code: "dependency_unreachable" });
  });
});

describe.each([
  { version: "0.3" },
  { version: "1.0" },
  { version: "2.0" },
  { binding: "HTTP+JSON" },
  { version: "0.3", streaming: false },
  { streaming: false },
  { binding: "HTTP+JSON", streaming: false },
  { streaming: false, card: { capabilities: { streaming: true } } },
] as MockAgentOptions[])("an agent with %j", (options) => {
  test("reports progress, then answers", async () => {
    const { wait, open } = gate();
    const steps: MockAgentStep[] = [
      { state: "working", text: "Looking" },
      { wait },
      { artifact: "4" },
      { artifact: "2", append: true },
      { state: "completed" },
    ];
    const { agent, mock } = await rig(steps, options);
    const texts = [];
    for await (const { state, text } of agent.send(say("hi"))) {
      if (text) texts.push(`${state}: ${text}`);
      if (text) open();
    }
    expect(texts).toEqual(["working: Looking", "completed: 42"]);
    expect(mock.messages).toMatchObject([
      { text: "hi", headers: { "a2a-version": options.version === "0.3" ? "0.3" : "1.0" } },
    ]);
  });

  test("fails, rejects, cancels or sends a bare message", async () => {
    const { agent } = await rig(
      ({ text }) => [text === "bare" ? { message: "Hello" } : { state: text as "failed", text: "Why" }],
      options,
    );
    const ends = await Promise.all(
      ["failed", "rejected", "canceled", "bare"].map((text) => last(agent.send(say(text)))),
    );
    expect(ends.map((end) => [end?.state, end?.text, Boolean(end?.taskId)])).toEqual([
      ["failed", "Why", true],
      ["rejected", "Why", true],
      ["canceled", "Why", true],
      ["completed", "Hello", false],
    ]);
  });

  test("asks, and is slow to drop the question once it is answered", async () => {
    const ask = { state: "input-required", text: "Which?", messageMetadata: { interrupt: { id: "q1" } } } as const;
    const { agent, mock } = await rig(
      ({ taskId, text }) => (taskId ? [{ wait: 200 }, { artifact: text }, { state: "completed" }] : [ask]),
      options,
    );
    const asked = await last(agent.send(say("hi")));
    expect(asked).toMatchObject({ state: "input-required", text: "Which?", question: { id: "q1" } });
    const taskId = asked?.taskId ?? "";
    expect(await last(agent.follow(taskId))).toMatchObject({ state: "input-required", text: "Which?" });
    const done = await last(agent.send({ ...say("B"), replyTo: { taskId, questionId: "q1" } }));
    expect(done).toMatchObject({ state: "completed", text: "B", taskId });
    expect(mock.messages[1]?.metadata).toEqual({ interrupt: { id: "q1" } });
    expect(await last(agent.follow(taskId))).toMatchObject({ state: "completed", text: "B" });
  });

  test("cancels a task that runs, has ended or is unknown", async () => {
    const { agent } = await rig([{ wait: NEVER }], options);
    for await (const { taskId = "" } of agent.send(say("hi"))) {
      expect(await agent.cancel(taskId)).toMatchObject({ state: "canceled" });
      expect(await agent.cancel(taskId)).toMatchObject({ state: "canceled" });
      break;
    }
    expect(await agent.cancel("unknown")).toBeUndefined();
  });
});

describe("answers", () => {
  test("chunks are appended or replaced, files are never fetched, and live text adds up to the answer", async () => {
    const files = await serve([]);
    const { agent } = await rig([
      { artifact: "draft" },
      { artifact: "Hel" },
      {
        artifact: [{ data: { a: 1 } }, { url: files.url }, { raw: "aGk=", mediaType: "image/png" }, { text: "P.S." }],
        id: "more",
      },
      { artifact: "lo", append: true },
      { artifact: " Bye", id: "more", append: true },
      { state: "completed", text: "Done" },
    ]);
    const updates = await all(agent.send(say("hi"), { live: true }));
    expect(updates.at(-1)).toMatchObject({
      text: "Hello\nP.S. Bye",
      parts: [
        { kind: "data", data: { a: 1 } },
        { kind: "file", url: files.url },
        { bytes: "aGk=", mediaType: "image/png" },
      ],
    });
    const live = updates.reduce((text, { chunk }) => (chunk ? text.slice(0, chunk.offset) + chunk.text : text), "");
    expect(live).toBe("Hello\nP.S. Bye");
    expect(files.requests).toEqual([]);
  });

  test.each([true, false])("the old Python kit ends at its artifact (streaming: %s)", async (streaming) => {
    const steps: MockAgentStep[] = [
      { state: "working", text: "…", metadata: { usage: usage(5) } },
      { artifact: "42", metadata: { usage: usage(7) } },
    ];
    const updates = await all((await rig(steps, { version: "0.3", streaming })).agent.send(say("hi")));
    expect(updates.at(-1)).toMatchObject({ state: "completed", text: "42" });
    expect(updates.flatMap((update) => update.usage?.totalTokens ?? [])).toEqual(streaming ? [5, 7] : [7]);
  });

  test.each(["0.3", "1.0"] as const)("a JSON-RPC error in a %s stream is a failure", async (version) => {
    const { agent } = await rig([{ error: { code: -32603, message: "No such cell" } }], { version });
    expect(await last(agent.send(say("hi")))).toMatchObject({ state: "failed", text: "No such cell" });
  });

  test("an answer past the limit is refused", async () => {
    const chunk = { artifact: "x".repeat(2 ** 20), append: true };
    const { agent } = await rig(({ text }) => [...Array(Number(text)).fill(chunk), { state: "completed" }], {
      streaming: false,
    });
    expect((await last(agent.send(say("31"))))?.text).toHaveLength(31 * 2 ** 20);
    await expect(last(agent.send(say("33")))).rejects.toThrow(/limit of 32 MiB/);
    const streamed = await rig([...Array(33).fill(chunk), { state: "completed" }]);
    await expect(last(streamed.agent.send(say("hi")))).rejects.toThrow(/limit of 32 MiB/);
  });

  test("an event over 4 MiB is fetched from its task, and with no task is an error that says so", async () => {
    const large = "x".repeat(5 * 2 ** 20);
    const { agent } = await rig(({ text }) => (text === "bare" ? [{ message: large }] : large));
    expect((await last(agent.send(say("hi"))))?.text).toHaveLength(large.length);
    await expect(last(agent.send(say("bare")))).rejects.toThrow(/event over the limit of 4 MiB/);
  });

  test("a usage in another kit's words is unknown, and not zero", async () => {
    const metadata = { usage: { promptTokens: 5 }, usage_total: {} };
    const { agent } = await rig([{ state: "completed", metadata }]);
    expect(await last(agent.send(say("hi")))).toMatchObject({ state: "completed", usage: undefined, bill: undefined });
  });

  test("a page that is not A2A is an error that does not quote it", async () => {
    const { agent } = await rig([], { intercept: atFirst("stream", { status: 404, body: "<h1>secret</h1>" }) });
    await expect(last(agent.send(say("hi")))).rejects.toThrow(/^Mock Agent did not answer in A2A 1.0[^<]*$/);
  });
});

describe("lost contact", () => {
  const rest: MockAgentStep[] = [{ wait: 100 }, { artifact: "lo", append: true }, { state: "completed" }];

  test.each([
    ["cut", { version: "0.3" }],
    ["cut", {}],
    ["cut", { binding: "HTTP+JSON" }],
    ["clean", { card: TEAM }],
  ] as const)(
    "a stream that ends (%s, %j) after a first chunk is followed to the whole answer",
    async (close, options) => {
      const { agent, mock } = await rig([{ artifact: "Hel" }, { close }, ...rest], options);
      expect(await last(agent.send(say("hi")))).toMatchObject({ state: "completed", text: "Hello" });
      expect(mock.messages).toHaveLength(1);
    },
  );

  test("usage is not counted again from a snapshot", async () => {
    const { agent } = await rig([{ artifact: "Hel", metadata: { usage: usage(5) } }, { close: "cut" }, ...rest]);
    expect((await all(agent.send(say("hi")))).flatMap((update) => update.usage?.totalTokens ?? [])).toEqual([5]);
  });

  test.each([false, true])("a worker restarts (forgetting its tasks: %s)", async (forget) => {
    const { wait, open } = gate();
    const { agent, mock } = await rig([
      { state: "working", text: "Begun" },
      { wait },
      { artifact: "42" },
      { state: "completed" },
    ]);
    const follow = async () => {
      for await (const update of agent.send(say("hi"))) {
        if (update.state !== "working") return update.text;
        if (update.text) await mock.close().then(() => setTimeout(() => mock.restart({ forget }).then(open), 200));
      }
    };
    expect(await follow().catch((error) => error.code)).toBe(forget ? "not_found" : "42");
    expect(mock.messages).toHaveLength(1);
  });

  test("a worker that stays away is given up after the timeout", async () => {
    const intercept = ({ operation }: { operation: string }) =>
      /get|subscribe/.test(operation) ? { status: 502 } : undefined;
    const { agent } = await rig([{ close: "cut" }, { wait: NEVER }], { intercept }, { timeoutMs: 800 });
    await expect(last(agent.send(say("hi")))).rejects.toThrow(/Mock Agent did not answer for 0.8 s/);
  });

  test.concurrent.for([
    ["keep-alives", { keepAliveMs: 50, intercept: atFirst("get", "hang", 99) }],
    ["an answer to GetTask", {}],
  ] as const)("a task outlasts the timeout while %s show life", async ([, options], { expect }) => {
    const mock = await startMockAgent(() => [{ wait: 2200 }, { artifact: "42" }, { state: "completed" }], options);
    const agent = await connectA2A(mock.url, { timeoutMs: 1500 });
    expect(await last(agent.send(say("hi"))).finally(mock.close)).toMatchObject({ text: "42" });
  });

  test("the HTTP client's own time-outs do not apply", async () => {
    const before = getGlobalDispatcher();
    setGlobalDispatcher(new Agent({ bodyTimeout: 1 }));
    onTestFinished(() => setGlobalDispatcher(before));
    // That timer ticks about once a second.
    const { agent, count } = await rig([{ wait: 1600 }, { state: "completed" }]);
    expect(await last(agent.send(say("hi")))).toMatchObject({ state: "completed" });
    expect(count("subscribe")).toBe(0);
  });

  test.each(["drop", { status: 502 }] as const)(
    "a send that met %j is repeated only for a bradk agent",
    async (reply) => {
      const other = await rig(() => "42", { intercept: atFirst("stream", reply) });
      await expect(last(other.agent.send(say("hi")))).rejects.toThrow(/may have arrived/);
      expect(other.count("stream")).toBe(1);
      const team = await rig(() => "42", { intercept: atFirst("stream", reply), card: TEAM });
      expect(await last(team.agent.send(say("hi")))).toMatchObject({ text: "42" });
      expect(team.mock.requests[2]?.params).toEqual(team.mock.requests[1]?.params);
    },
  );

  test("a send that never arrived is repeated for any agent", async () => {
    const { agent, mock } = await rig(() => "42", {
      intercept: ({ operation }) =>
        operation === "card" ? { status: 200, headers: { connection: "close" }, body: '{"name":"A"}' } : undefined,
      version: "0.3",
    });
    await mock.close();
    setTimeout(mock.restart, 200);
    expect(await last(agent.send(say("hi")))).toMatchObject({ text: "42" });
  });

  test.each([429, 503])("HTTP %i is waited out, unless Retry-After is past the timeout", async (status) => {
    const after = (seconds: string) => ({
      intercept: atFirst("stream", { status, headers: { "retry-after": seconds } }),
    });
    const { agent } = await rig(() => "42", after("0.3"));
    const started = Date.now();
    expect(await last(agent.send(say("hi")))).toMatchObject({ text: "42" });
    expect(Date.now() - started).toBeGreaterThan(290);
    await expect(last((await rig([], after("61"))).agent.send(say("hi")))).rejects.toMatchObject({
      code: "overloaded",
    });
  });

  test.each([
    [-32603, "Mock Agent did not cancel the task: No"],
    [-32002, "working"],
    [-32004, "working"],
  ])("a cancel of a running task that meets error %i gives: %s", async (code, outcome) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, error: { code, message: "No" } });
    const { agent } = await rig([{ wait: NEVER }], { intercept: atFirst("cancel", { status: 200, body }) });
    for await (const { taskId = "" } of agent.send(say("hi"))) {
      expect(
        await agent.cancel(taskId).then(
          (last) => last?.state,
          (error) => error.message,
        ),
      ).toBe(outcome);
      break;
    }
  });

  test("an abort before the task is known still yields its id", async () => {
    const stop = new AbortController();
    const { agent } = await rig(() => {
      stop.abort(new Error("stop"));
      return [{ wait: NEVER }];
    });
    const updates = agent.send(say("hi"), { signal: stop.signal })[Symbol.asyncIterator]();
    expect((await updates.next()).value.taskId).toEqual(expect.any(String));
    await expect(updates.next()).rejects.toThrow("stop");
  });
});

describe("inspecting", () => {
  const inspect = { inspect: true };

  test("each update carries its event, and the artifacts whenever more than their last text has changed", async () => {
    const { agent, mock } = await rig(
      [
        { artifact: "Hel" },
        { artifact: "lo", append: true },
        { artifact: [{ kind: "data", data: { cell: 7 } }], append: true },
        { state: "completed", text: "Done" },
      ],
      { version: "0.3" },
    );
    const updates = await all(agent.send({ ...say("hi"), metadata: { tag: 1 } }, inspect));
    const [opening, first, more, data, end] = updates.map(({ inspection }) => inspection);
    expect(opening).toMatchObject({ event: { task: {} }, history: expect.any(Array), incomplete: false });
    expect(first?.artifacts).toMatchObject([{ text: "Hel", parts: [] }]);
    expect([more?.artifacts, updates[2]?.chunk]).toEqual([undefined, { text: "lo", offset: 3 }]);
    expect(data?.artifacts).toMatchObject([{ text: "Hello", parts: [{ data: { cell: 7 } }] }]);
    expect(end).toMatchObject({
      event: { statusUpdate: { status: { state: "TASK_STATE_COMPLETED" } } },
      message: { role: "agent", parts: [{ text: "Done" }] },
    });
    expect(mock.messages[0]).toMatchObject({ headers: { "bradk-inspect": "1" }, metadata: { tag: 1 } });
  });

  test("nothing of it is sent or kept unless it is asked for", async () => {
    const { agent, mock } = await rig(() => "42");
    expect(await last(agent.send(say("hi")))).not.toHaveProperty("inspection");
    expect(mock.messages[0]?.headers).not.toHaveProperty("bradk-inspect");
  });

  test("a task that outlives its stream is followed, and marked incomplete", async () => {
    const { agent } = await rig([{ state: "working" }, { close: "clean" }, { wait: 100 }, { state: "completed" }]);
    expect(await last(agent.send(say("hi"), inspect))).toMatchObject({ inspection: { incomplete: true } });
  });

  test("an outage or a JSON-RPC error is thrown at once", async () => {
    const busy = await rig(() => "42", { intercept: atFirst("stream", { status: 503 }) });
    await expect(last(busy.agent.send(say("hi"), inspect))).rejects.toMatchObject({ code: "dependency_unreachable" });
    const cut = await rig([{ state: "working" }, { close: "cut" }, { wait: NEVER }]);
    await expect(last(cut.agent.send(say("hi"), inspect))).rejects.toMatchObject({ code: "dependency_unreachable" });
    const { agent } = await rig([{ error: { code: -32603, message: "No such cell" } }]);
    await expect(last(agent.send(say("hi"), inspect))).rejects.toThrow("No such cell");
    await expect(agent.cancel("unknown", inspect)).rejects.toMatchObject({ code: "remote_error" });
  });

  test("an agent that cannot list its tasks says so", async () => {
    const { agent } = await rig([], { version: "0.3" });
    await expect(agent.list()).rejects.toMatchObject({ code: "unsupported" });
  });
});

describe("in a team", () => {
  test("only an agent that declares the extension gets its header and grants", async () => {
    const plain = await rig(() => "42");
    await last(plain.agent.send(say("hi")));
    expect([plain.agent.grant, plain.mock.messages[0]?.headers["a2a-extensions"]]).toEqual([undefined, undefined]);

    const metadata = { usage_only: true, usage_total: usage(9), budget_request: ["tokens"] };
    const intercept = atFirst("bradk/grant", { status: 200, body: '{"jsonrpc":"2.0","id":1,"result":{}}' });
    const { agent, mock } = await rig([{ state: "working", text: "Working", metadata }, { state: "completed" }], {
      card: TEAM,
      intercept,
    });
    const updates = await all(agent.send({ ...say("hi"), terms: { depth: 2, timeoutMs: 5000, share: { tokens: 9 } } }));
    expect(updates[1]).toMatchObject({ text: undefined, needs: ["tokens"], bill: { total: { totalTokens: 9 } } });
    expect(mock.messages[0]).toMatchObject({
      headers: { "a2a-extensions": TEAM_EXTENSION },
      metadata: { [TEAM_EXTENSION]: { depth: 2, share: { tokens: 9 } } },
    });
    await agent.grant?.("t1", { toolCalls: 3 }, { headers: {} });
    expect(mock.requests.at(-1)).toMatchObject({
      operation: "bradk/grant",
      params: { id: "t1", share: { tool_calls: 3 } },
    });
  });

  test("calls at once keep their own headers, on top of the entry's", async () => {
    const headers = { Authorization: "entry", "X-Team": "radio" };
    const { agent } = await rig(({ headers }) => `${headers.authorization} ${headers["x-team"]}`, {}, { headers });
    const ends = [{ authorization: "alice" }, undefined, { authorization: "bob" }].map((headers) =>
      last(agent.send(say("hi"), { headers })),
    );
    expect((await Promise.all(ends)).map((end) => end?.text)).toEqual(["alice radio", "entry radio", "bob radio"]);
  });

  test("through AgentConfig, a question is relayed, usage is billed, and a cancel reaches the worker", async () => {
    const mock = await serve(({ taskId, text }) => {
      if (text === "hang") return [{ state: "working", text: "Hanging" }, { wait: NEVER }];
      return taskId ? `You said ${text}` : [{ state: "input-required", text: "Which?", metadata: { usage: usage(5) } }];
    });
    const config = AgentConfig.from({ remoteAgents: [{ name: "w", url: mock.url }] }, { connectors: [a2aConnector] });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("call", async ({ messages }) => ({
        messages: [new AIMessage((await config.remoteAgent("w").call(messages.at(-1)?.text ?? "")).content)],
      }))
      .addEdge(START, "call");
    const runner = await compileGraph(graph.compile(), { config });
    expect(await runner.run("hi", { threadId: "t" })).toMatchObject({
      taskStatus: "input-required",
      content: "Which?",
    });
    const done = await runner.run("B", { threadId: "t" });
    expect(done).toMatchObject({ content: "You said B", usage: { byAgent: { "Mock Agent": { totalTokens: 5 } } } });
    for await (const event of runner.stream("hang")) if (event.type === "status" && /Hanging/.test(event.text)) break;
    await expect.poll(() => mock.requests.at(-1)?.operation).toBe("cancel");
  });
});
