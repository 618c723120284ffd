import { once } from "node:events";
import { createServer, request } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { AgentGraph, AgentState, ask, currentRun, requireApproval, step } from "@bradk/core";
import { MemoryStore } from "@bradk/core/spi";
import { Agent, agentTools, CallAgentNode, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { card, collect, freePort, graphOf, latch, serve } from "./rig.js";

const TEAM = "urn:bradk:team:v1";
const tokens = (inputTokens) => ({ inputTokens, outputTokens: 0 });
const closing = (server) => {
  onTestFinished(() => server.close());
  return server;
};

/** Serves an `Agent` named `name` that has the `workers` as tools. `llm` is a script or a model config. */
async function member(name, llm, { workers = [], tools = [], config = {}, ...options } = {}) {
  const model = typeof llm === "function" ? new ScriptedModel(llm) : llm;
  const graph = {
    compile: (compile) => {
      const all = async () => [...tools, ...(await compile.config.listTools()), ...(await agentTools(compile.config))];
      return new Agent({ llm: model, tools: all, config: { maxToolCalls: 500 } }).compile(compile);
    },
  };
  const remoteAgents = workers.map(({ name, url, entry }) => ({ name: `my ${name}`, url, ...entry }));
  return {
    name,
    model,
    ...(await serve(graph, { card: { ...card, name }, config: { remoteAgents, ...config }, ...options })),
  };
}

/** A script that makes the calls in one turn, with the user's text as the query, and then repeats their results. */
function calling(names, [before, after] = [1, 1]) {
  return ({ messages }) => {
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    if (turn.length === 1)
      return { toolCalls: names.map((name) => ({ name, args: { query: turn[0].text } })), usage: tokens(before) };
    return {
      text: turn
        .slice(2)
        .map(({ text }) => text)
        .join(" | "),
      usage: tokens(after),
    };
  };
}

async function network(entry = {}) {
  const net = closing(
    await startMockMcpServer({ read_kpi: () => "42", apply_config: ({ query }) => `applied ${query}` }),
  );
  const count = (name) => net.calls.filter((call) => call.name === name).length;
  return { net, count, mcpServers: [{ name: "net", url: net.url, requireApproval: ["apply_config"], ...entry }] };
}

async function approvalTeam(config = {}) {
  const { count, mcpServers } = await network();
  const w1 = await member("W1", calling(["read_kpi", "apply_config"], [120, 230]), {
    config: { mcpServers, ...config },
  });
  return { count, w1, s: await member("S", calling(["call_w1"]), { workers: [w1] }) };
}

describe("an approval travels up and its answer down", () => {
  test("approved, the same worker task goes on, each tool ran once, and the verdict is on record", async () => {
    const { count, w1, s } = await approvalTeam();
    const asked = await s.client.send("cell-1");
    expect(asked.state).toBe("input-required");
    expect(asked.statusText).toContain('apply_config with arguments {"query":"cell-1"}');
    expect([count("read_kpi"), count("apply_config")]).toEqual([0, 0]);

    const done = await s.client.reply(asked, { resume: { approved: true } });
    expect(done).toMatchObject({ state: "completed", text: "42 | applied cell-1" });
    expect([count("read_kpi"), count("apply_config")]).toEqual([1, 1]);
    expect([s.model.requests.length, w1.model.requests.length]).toEqual([2, 2]);
    const approvals = [
      { tool: "apply_config", arguments: { query: "cell-1" }, verdict: "approved", by: null, at: expect.any(String) },
    ];
    expect(await w1.client.list()).toMatchObject([{ state: "completed", metadata: { approvals } }]);
    expect(done.metadata.approvals).toMatchObject(approvals);
  });

  test("refused by conversation id alone, nothing is applied and the model is told", async () => {
    const { count, s } = await approvalTeam();
    const events = await collect(s.legacy.stream("cell-1"));
    expect(events.map((event) => event.statusText)).toContain("W1: Thinking…");
    expect(events.at(-1)).toMatchObject({ state: "input-required", raw: { final: true } });
    const { id, contextId, question } = await s.legacy.get(events[0].id);
    expect(question).toEqual(events.at(-1).question);

    const unclear = await s.legacy.send("hmm", { contextId });
    expect(unclear).toMatchObject({ id, state: "input-required", question: { id: question.id } });
    const done = await s.legacy.send("no", { contextId });
    expect(done.text).toMatch(/refused/);
    expect(done.metadata.approvals).toMatchObject([{ verdict: "refused" }]);
    expect(count("apply_config")).toBe(0);
  });

  test("unanswered, it is recorded as expired, and a late yes runs nothing", async () => {
    const { count, w1, s } = await approvalTeam({ limits: { questionTimeout: 0.3 } });
    const asked = await s.client.send("cell-1");
    const ended = await s.client.waitFor(asked.id, "failed");
    expect(ended.metadata).toMatchObject({ error: { code: "question_expired" }, approvals: [{ verdict: "expired" }] });
    await expect(s.client.reply(asked, "yes")).rejects.toThrow(/expired/);
    await expect(s.client.send({ resume: true }, { contextId: asked.contextId })).rejects.toThrow(
      /no task .* is waiting/,
    );
    await expect.poll(async () => (await w1.client.list())[0].state).toMatch(/failed|canceled/);
    expect(count("apply_config")).toBe(0);
  });

  test("cancelled while waiting, both tasks end, and a later yes runs nothing", async () => {
    const { count, w1, s } = await approvalTeam();
    const asked = await s.client.send("cell-1");
    expect((await s.client.cancel(asked.id)).state).toBe("canceled");
    expect(await w1.client.list()).toMatchObject([{ state: "canceled" }]);
    await expect(s.client.reply(asked, "yes")).rejects.toMatchObject({ code: -32004 });
    expect(count("apply_config")).toBe(0);
  });

  test("a second yes never approves the next tool, and nor does one for an earlier question", async () => {
    const ran = [];
    const guarded = (name) =>
      requireApproval(tool(() => String(ran.push(name)), { name, description: "", schema: z.object({}) }));
    const { client } = await member("W", calling(["first", "second"]), {
      tools: [guarded("first"), guarded("second")],
    });
    const one = await client.send("go");
    const [two, twin] = await Promise.allSettled([client.reply(one, "yes"), client.reply(one, "yes")]).then((all) =>
      all.sort((a, b) => a.status.localeCompare(b.status)),
    );
    expect([two.value.statusText, twin.reason.code]).toEqual([expect.stringContaining("second"), -32004]);
    await expect(client.reply(one, "yes")).rejects.toThrow(/not for the question that is open/);
    expect(ran).toEqual([]);
    await client.reply(two.value, "no");
    expect(ran).toEqual(["first"]);
  });

  test("a message that was queued before the question is no answer to it", async () => {
    const { open, opened } = latch();
    const { client } = await serve(async () => (await opened) && ask("Sure?"));
    const first = await client.send("go", { blocking: false });
    const queued = await client.send("yes", { contextId: first.contextId, blocking: false });
    open(true);
    expect((await client.waitFor(queued.id, "rejected")).metadata.error.code).toBe("conversation_waiting");
    expect((await client.get(first.id)).state).toBe("input-required");
  });

  test("a typed question passes three agents, with its schema and its wrong answers", async () => {
    const schema = z.object({ tilt: z.int().max(10) });
    const low = {
      name: "Low",
      ...(await serve(() => `tilt ${ask("Which tilt?", { schema }).tilt}`, { card: { ...card, name: "Low" } })),
    };
    const mid = await member("Mid", calling(["call_low"]), { workers: [low] });
    const top = await member("Top", calling(["call_mid"]), { workers: [mid] });
    const asked = await top.client.send("go");
    expect(asked.question).toMatchObject({ text: "Which tilt?", responseSchema: { required: ["tilt"] } });
    expect(await top.client.reply(asked, { resume: { tilt: 11 } })).toMatchObject({
      state: "input-required",
      statusText: expect.stringMatching(/at "tilt"/),
    });
    expect((await top.client.reply(asked, '{"tilt": 4}')).text).toBe("tilt 4");
    expect(await low.client.list()).toHaveLength(1);
  });

  test("two calls of one worker in one turn each get their own approval", async () => {
    const { net, mcpServers } = await network();
    const w1 = await member("W1", calling(["apply_config"]), { config: { mcpServers } });
    const both = ({ messages }) =>
      messages.length > 1 ? "done" : { toolCalls: ["a", "b"].map((query) => ({ name: "call_w1", args: { query } })) };
    const { client } = await member("S", both, { workers: [w1] });
    let task = await client.send("go");
    for (let asked = 0; asked < 2; asked++)
      task = await client.reply(task, task.statusText.includes('"b"') ? "yes" : "no");
    expect(task.state).toBe("completed");
    expect(net.calls.map(({ args }) => args)).toEqual([{ query: "b" }]);
  });
});

test("a CallAgentNode keeps one remote conversation, and can hand a question to its graph", async () => {
  const worker = await serve(
    (query, before) => (query === "ask" ? `heard ${ask("What?")}` : [...before, query].join()),
    { config: { checkpoints: true } },
  );
  const state = AgentState.define(
    z.object({ query: z.string(), said: z.string().default(""), asks: z.boolean().default(false) }),
    {
      fromQuery: (query) => ({ query }),
      toTaskResult: ({ said }) => ({ taskStatus: said ? "completed" : "working", content: said }),
      isWaitingForHumanInput: ({ asks }) => asks,
    },
  );
  class Relay extends AgentGraph<object> {
    readonly state = state;
    setup(config) {
      const node = new CallAgentNode({
        config,
        state,
        agentName: "Test Agent",
        buildMessage: ({ query }) => query,
        outputKey: "said",
        inputRequiredKey: "asks",
      });
      this.graphBuilder.addNode("call", node.asRunnable()).addEdge(START, "call").addEdge("call", END);
    }
  }
  const { client } = await serve(new Relay(), { config: { remoteAgents: [{ name: "w", url: worker.url }] } });
  const { contextId } = await client.send("a");
  expect((await client.send("b", { contextId })).text).toBe("a,b");
  expect((await client.send("c")).text).toBe("c");
  const asked = await client.send("ask");
  expect(asked).toMatchObject({ state: "input-required", statusText: "What?" });
  expect((await client.reply(asked, "this")).text).toBe("heard this");
});

describe("one bill", () => {
  test("counts paused and failed work once, by agent, with 20 tasks at once", async () => {
    const { mcpServers } = await network();
    const w1 = await member("W1", calling(["apply_config"], [120, 230]), { config: { mcpServers } });
    const failing = ({ messages }) =>
      messages.length > 1 ? { error: { status: 400 } } : { toolCalls: [{ name: "none" }], usage: tokens(50) };
    const s = await member("S", calling(["call_w1", "call_w2"], [60, 40]), {
      workers: [w1, await member("W2", failing)],
    });
    const conversation = async (_, index) => {
      if (index % 2) return s.client.reply(await s.client.send("go"), "yes");
      const before = await collect(s.legacy.stream("go"));
      const after = await collect(s.legacy.stream("yes", { taskId: before[0].id }));
      expect([...before, ...after].reduce((sum, event) => sum + event.metadata.usage.total_tokens, 0)).toBe(500);
      return after.at(-1);
    };
    const shares = { S: { total_tokens: 100 }, W1: { total_tokens: 350 }, W2: { total_tokens: 50 } };
    for (const { metadata } of await Promise.all(Array.from({ length: 20 }, conversation))) {
      expect(metadata).toMatchObject({
        usage_total: { total_tokens: 500 },
        usage_by_agent: shares,
        tool_calls_total: 3,
      });
    }
  });

  test("over three levels equals what the model server counted for each of 20 tasks, by model and with its cost", async () => {
    const counted = new Map();
    const server = closing(
      await startModelServer(({ messages, tools }) => {
        const task = messages.find(({ role }) => role === "user").text;
        const usage = {
          inputTokens: 100 + Number(task) * 7 + messages.length,
          outputTokens: 10 + tools.length,
          cachedTokens: 50,
          reasoningTokens: 2,
        };
        counted.set(task, (counted.get(task) ?? 0) + usage.inputTokens + usage.outputTokens);
        const asks = tools.length > 0 && messages.at(-1).role === "user";
        return {
          ...(asks ? { toolCalls: tools.map(({ name }) => ({ name, args: { query: task } })) } : { text: "ok" }),
          usage,
        };
      }),
    );
    const llm = (model) => ({ provider: "openai", model, baseUrl: server.baseUrl });
    const config = { prices: { small: { input: 1, output: 1 } } };
    const lows = [await member("Low A", llm("small"), { config }), await member("Low B", llm("small"), { config })];
    const top = await member("Top", llm("large"), {
      workers: [await member("Mid", llm("large"), { workers: lows }), lows[0]],
    });
    const tasks = await Promise.all(Array.from({ length: 20 }, (_, n) => top.client.send(String(n))));
    expect(tasks.map(({ metadata }) => metadata.usage_total.total_tokens)).toEqual(
      tasks.map((_, n) => counted.get(String(n))),
    );
    const { usage_by_agent, usage_by_model, cost_total } = tasks[0].metadata;
    expect(Object.keys(usage_by_agent).sort()).toEqual(["Low A", "Low B", "Mid", "Top"]);
    expect(usage_by_model.small).toMatchObject({
      total_tokens: 333,
      cached_tokens: 150,
      reasoning_tokens: 6,
      cost: 0.000333,
    });
    expect([usage_by_model.large.cost, cost_total]).toEqual([undefined, 0.000333]);
    expect(tasks[0].metadata).toMatchObject({ cost_partial: true, cost_unpriced: { models: ["large"], agents: [] } });
  });

  test("says that its cost is partial when another agent has no price for the same model, or reports no models", async () => {
    const config = { prices: { ScriptedModel: { input: 1, output: 1 } } };
    const mute = closing(await startMockAgent(() => "hi", { name: "Mute" }));
    const low = await member("Low", () => "ok");
    const workers = [low, { name: "Mute", url: mute.url }];
    const mid = await member("Mid", calling(["call_low", "call_mute"]), { workers, config });
    const top = await member("Top", calling(["call_mid"]), { workers: [mid], config });
    const partial = { cost_partial: true, cost_unpriced: { models: ["ScriptedModel"], agents: ["Mute"] } };
    expect((await top.client.send("go")).metadata).toMatchObject(partial);

    const { metadata } = await (await member("Alone", () => "ok", { config })).client.send("go");
    expect([metadata.cost_total > 0, "cost_partial" in metadata]).toEqual([true, false]);
  });

  test("shows an agent that reports nothing as unknown, and adds up one that reports differences", async () => {
    const metadata = { usage: { input_tokens: 5, output_tokens: 1, total_tokens: 6, inference_time: 0.5 } };
    const mute = closing(await startMockAgent(() => "hi", { name: "Mute" }));
    const steps = [{ state: "working", text: "…", metadata }, { artifact: "hi", metadata }, { state: "completed" }];
    const python = closing(await startMockAgent(() => steps, { name: "Python", version: "0.3" }));
    const { client } = await member("S", calling(["call_mute", "call_python"]), {
      workers: [
        { name: "a", url: mute.url },
        { name: "b", url: python.url },
      ],
    });
    expect((await client.send("go")).metadata.usage_by_agent).toMatchObject({
      Mute: null,
      Python: { total_tokens: 12, inference_time: 1 },
    });
  });
});

describe("one budget", () => {
  const noop = tool(() => "ok", { name: "noop", description: "", schema: z.object({}) });
  /** Spends 100 tokens a call, and answers after `rounds` tool calls. */
  const spending =
    (rounds) =>
    ({ messages }) => ({
      ...(messages.length > 2 * rounds ? { text: "done" } : { toolCalls: [{ name: "noop" }] }),
      usage: tokens(100),
    });

  async function tree(rounds, config = {}) {
    const lows = await Promise.all(
      rounds.map((count, index) => member(`L${index}`, spending(count), { tools: [noop] })),
    );
    const mid = await member("Mid", calling(["call_l0", "call_l1"], [0, 0]), { workers: lows.slice(0, 2) });
    const top = await member("Top", calling(["call_mid", "call_l2"], [0, 0]), { workers: [mid, lows[2]], config });
    return { top, below: [mid, ...lows], calls: () => lows.reduce((sum, { model }) => sum + model.requests.length, 0) };
  }

  test("of tokens holds for parallel branches, but for the calls in flight, and ends them all", async () => {
    const { top, below, calls } = await tree([400, 400, 400], { limits: { maxTokens: 3000 } });
    const task = await top.client.send("go");
    expect(task).toMatchObject({ state: "failed", metadata: { error: { code: "budget_exceeded" } } });
    expect(task.statusText).toMatch(/max-tokens is 3000, and 3\d00 was spent/);
    expect(calls()).toBeGreaterThanOrEqual(30);
    expect(calls()).toBeLessThanOrEqual(33);
    for (const { client } of below) expect(await client.list()).toMatchObject([{ state: "canceled" }]);
  });

  test("lets one branch have nearly all of it", async () => {
    const { top } = await tree([26, 0, 0], { limits: { maxTokens: 3000 } });
    expect(await top.client.send("go")).toMatchObject({
      state: "completed",
      metadata: { usage_total: { total_tokens: 2900 } },
    });
  });

  test("of tool calls, set by the caller, is never overrun", async () => {
    const { top } = await tree([400, 400, 400]);
    const task = await top.client.send("go", { metadata: { [TEAM]: { limits: { max_tool_calls: 12 } } } });
    expect(task.statusText).toMatch(/max-tool-calls is 12, and 12 was spent/);
    expect(task.metadata.tool_calls_total).toBe(12);
  });

  test("cannot be loosened by the caller", async () => {
    const { client } = await member("W", spending(9), { tools: [noop], config: { limits: { maxTokens: 200 } } });
    expect((await client.send("go", { metadata: { [TEAM]: { limits: { max_tokens: 9000 } } } })).statusText).toMatch(
      /max-tokens is 200/,
    );
  });

  test("of cost holds with each agent's own prices", async () => {
    const worker = await member("W", spending(400), {
      tools: [noop],
      config: { prices: { scripted: { input: 100, output: 0 }, ScriptedModel: { input: 100, output: 0 } } },
    });
    const free = { input: 0, output: 0 };
    const top = await member("S", calling(["call_w"]), {
      workers: [worker],
      config: { limits: { maxCost: 0.1 }, prices: { scripted: free, ScriptedModel: free } },
    });
    expect((await top.client.send("go")).statusText).toMatch(/max-cost is 0.1, and 0.1 was spent/);
    expect(worker.model.requests).toHaveLength(10);
  });

  test("of time ends a worker that hangs", async () => {
    const worker = await member("W", () => ({ hang: true }));
    const top = await member("S", calling(["call_w"]), { workers: [worker] });
    expect(
      (await top.client.send("go", { metadata: { [TEAM]: { limits: { task_timeout: 1.5 } } } })).statusText,
    ).toMatch(/task-timeout is 1.5 s/);
    await expect.poll(async () => (await worker.client.list()).some(({ state }) => state === "working")).toBe(false);
  });

  test("stops two agents that need each other and call in a circle", async () => {
    const ports = [await freePort(), await freePort()];
    const start = (name, other, index) =>
      member(name, calling([`call_${other}`]), {
        port: ports[index],
        workers: [{ name: other, url: `http://localhost:${ports[1 - index]}` }],
        config: { limits: { maxDepth: 3 } },
      });
    const [a, b] = await Promise.all([start("A", "b", 0), start("B", "a", 1)]);
    expect((await a.client.send("go")).metadata.error.code).toBe("depth_exceeded");
    expect(a.model.requests.length + b.model.requests.length).toBe(4);
  });
});

describe("one cancel", () => {
  async function chain(lowest) {
    const low = await member("Low", lowest);
    const mid = await member("Mid", calling(["call_low"], [20, 0]), { workers: [low] });
    return [await member("Top", calling(["call_mid"], [10, 0]), { workers: [mid] }), mid, low];
  }

  test("reaches the lowest model call, and the bill has what was spent", async () => {
    const [top, mid, low] = await chain(({ messages }) =>
      messages.length > 1 ? { hang: true } : { toolCalls: [{ name: "none" }], usage: tokens(30) },
    );
    const { id } = await top.client.send("go", { blocking: false });
    await expect.poll(() => low.model.requests.length).toBe(2);
    expect(await top.client.cancel(id)).toMatchObject({
      state: "canceled",
      metadata: { usage_total: { total_tokens: 60 } },
    });
    await expect.poll(() => low.model.requests[1].signal.aborted).toBe(true);
    for (const { client } of [mid, low]) await expect.poll(() => client.list()).toMatchObject([{ state: "canceled" }]);
    expect([top, mid, low].map(({ model }) => model.requests.length)).toEqual([1, 1, 2]);
  });

  test("reaches a worker that names its task only after the cancel was answered", async () => {
    const [started, network] = [latch(), latch()];
    const worker = await serve(() => {
      started.open();
      return delay(600_000, undefined, { signal: currentRun().signal });
    });
    const slow = createServer((incoming, response) => {
      const { url, method, headers } = incoming;
      const forwarded = request(new URL(url, worker.url), { method, headers }, async (answer) => {
        if (method === "POST") await network.opened;
        answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      });
      incoming.pipe(forwarded).on("error", () => response.destroy());
    });
    await once(slow.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => slow.close().closeAllConnections());
    const workers = [{ name: "slow", url: `http://127.0.0.1:${slow.address().port}` }];
    const s = await member("S", calling(["call_test_agent"]), { workers });

    const { id } = await s.client.send("go", { blocking: false });
    await started.opened;
    expect((await s.client.cancel(id)).state).toBe("canceled");
    await delay(2000); // as long as the client waits for a caller who is still there
    network.open();
    await expect.poll(async () => (await worker.client.list()).map(({ state }) => state)).toEqual(["canceled"]);
  });

  test("leaves nothing running, whenever it comes", async () => {
    const agents = await chain(() => ({ hang: true }));
    const [{ client }, , low] = agents;
    for (let waitMs = 0; waitMs < 60; waitMs += 2) {
      const { id } = await client.send("go", { blocking: false });
      await client.cancel(await delay(waitMs, id));
    }
    const states = async () =>
      new Set((await Promise.all(agents.map((agent) => agent.client.list()))).flat().map(({ state }) => state));
    await expect.poll(states).toEqual(new Set(["canceled"]));
    expect(low.model.requests.every(({ signal }) => signal.aborted)).toBe(true);
  });
});

test("a caller's credential goes only where it is asked to, and is neither logged nor stored", async () => {
  const [w1, w2] = await Promise.all(
    ["W1", "W2"].map(async (name) =>
      closing(
        await startMockAgent(
          ({ text, headers }) => `${text} ${headers.authorization === `Bearer token-of-${text}`} ${headers["x-team"]}`,
          { name },
        ),
      ),
    ),
  );
  const { net, mcpServers } = await network({ forwardCredential: true });
  const written = [];
  const workers = [
    { name: "a", url: w1.url, entry: { forwardCredential: true } },
    { name: "b", url: w2.url, entry: { headers: { "x-team": "radio" } } },
  ];
  const config = { mcpServers, checkpoints: true, auth: { tokens: { alice: "token-of-alice", bob: "token-of-bob" } } };
  const s = await member("S", calling(["call_w1", "call_w2", "apply_config"]), {
    workers,
    config,
    store: spyStore(written),
  });
  const as = async (name) => {
    const client = new TestClient(s.url, { token: `token-of-${name}` });
    return client.reply(await client.send(name), "yes");
  };
  const [alice, bob] = await Promise.all([as("alice"), as("bob")]);
  expect([alice.text, bob.text]).toEqual(
    ["alice", "bob"].map((name) => `${name} true undefined | ${name} false radio | applied ${name}`),
  );
  expect(w2.requests.some(({ headers }) => headers.authorization)).toBe(false);
  expect(net.calls.map(({ args, headers }) => headers.authorization === `Bearer token-of-${args.query}`)).toEqual([
    true,
    true,
  ]);
  expect(bob.metadata.approvals).toMatchObject([{ by: "bob" }]);
  expect(written.join()).toContain("channel_versions");
  expect(written.join() + JSON.stringify(s.logs)).not.toContain("token-of");
});

/** A store that claims to be durable, so that it gets every checkpoint, and notes all that a run writes. */
function spyStore(written) {
  const store = Object.assign(new MemoryStore(), { durable: true });
  const work = store.work.bind(store);
  store.work = (handler, options) =>
    work(async (lease) => {
      const noted =
        (write) =>
        (...args) => {
          written.push(JSON.stringify([...(args.at(-1)?.steps ?? [])]));
          return write(...args);
        };
      await handler({ ...lease, update: noted(lease.update), saveSteps: noted(lease.saveSteps) });
      written.push(JSON.stringify(await store.get(lease.task.id)));
    }, options);
  return store;
}

describe("a supervisor's calls do not cross", () => {
  /** Serves `answer(worker, query)` as a supervisor of `worker`. */
  const over = (worker, answer, { entry = {}, ...config } = {}) => {
    const graph = {
      compile: (options) => graphOf((query) => answer(options.config.remoteAgent("w"), query)).compile(options),
    };
    return serve(graph, { config: { remoteAgents: [{ name: "w", url: worker.url, ...entry }], ...config } });
  };
  const relay = async (worker, query) => (await worker.call(query)).content;

  test("between two callers who use one contextId, before and after a restart", async () => {
    const worker = await serve((query, before) => [...before, query].join(), { config: { checkpoints: true } });
    const as = async (name) => {
      const { url } = await over(worker, relay, { auth: { tokens: { [name]: "token" } } });
      return (await new TestClient(url, { token: "token" }).send(name, { contextId: "same" })).text;
    };
    expect([await as("alice"), await as("bob"), await as("alice")]).toEqual(["alice", "bob", "alice,alice"]);
  });

  test("between branches of one node, across a pause", async () => {
    const { client } = await over(await serve((query) => `on ${query}`), async (worker) => {
      const check = (cell, waitMs) => step(cell, () => delay(waitMs)).then(() => relay(worker, cell));
      return `${await Promise.all([check("a", 40), check("b", 0)])} ${ask("?")}`;
    });
    expect((await client.reply(await client.send("go"), "ok")).text).toBe("on a,on b ok");
  });

  test("between two questions that are handed back at once", async () => {
    const both = (worker) => Promise.all(["a", "b"].map((cell) => worker.call(cell, { relayQuestions: false })));
    const { client } = await over(await serve((query) => ask(query)), both);
    expect((await client.send("go")).statusText).toMatch(/Two calls of Test Agent asked at once/);
  });

  test("between a process that left a question open and the next", async () => {
    const worker = await serve((query) => (query === "ask" ? ask("?") : query));
    const first = await over(worker, relay);
    await first.client.send("ask", { contextId: "same" });
    expect((await (await over(worker, relay)).client.send("hi", { contextId: "same" })).text).toBe("hi");
    await first.close();
    expect(await worker.client.list({ state: "input-required" })).toEqual([]);
  });

  test("between a task whose reply the worker refused and the conversation's next", async () => {
    const worker = await serve((query, before) => (query === "ask" ? ask("?") : [...before, query].join()), {
      config: { checkpoints: true, limits: { maxBodyBytes: 2000 } },
    });
    const { client } = await over(worker, relay);
    const { contextId } = await client.send("a");
    const again = await client.reply(await client.send("ask", { contextId }), "x".repeat(3000));
    expect([again.state, again.statusText]).toEqual(["input-required", expect.stringContaining("2000 bytes")]);
    await client.cancel(again.id);
    expect(await worker.client.list({ state: "input-required" })).toEqual([]);
    expect((await client.send("b", { contextId })).text).toBe("a,b");
  });

  test("between the credentials of a resend and of a later reply", async () => {
    const { open, opened } = latch();
    const worker = closing(await startMockAgent(({ headers }) => headers.authorization));
    const answer = async (remote) => (await opened) && relay(remote, ask("?"));
    const { url } = await over(worker, answer, { entry: { forwardCredential: true } });
    const [before, after] = ["old", "new"].map((token) => new TestClient(url, { token }));
    const send = (data) => before.send([{ data }], { messageId: "m".repeat(16), blocking: false });
    const { id } = await send({ a: 1, b: 2 });
    await before.waitFor(id, "working");
    expect((await send({ b: 2, a: 1 })).id).toBe(id);
    open(true);
    expect((await after.reply(await before.waitFor(id, "input-required"), "go")).text).toBe("Bearer new");
  });
});
