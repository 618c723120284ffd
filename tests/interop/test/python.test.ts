import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { connectA2A } from "@bradk/a2a-client";
import { startModelServer, TestClient } from "@bradk/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFailed, onTestFinished } from "vitest";
import { ourCaller, ourWorker, PYTHON_ENV, theirAgent } from "./agents.js";
import { KITS, pythonOf, run, SCRIPTS } from "./pythons.js";

const ANSWER = "An answer of several words, which comes from the model one at a time.";
const USAGE = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
const opened = [];
const keep = async (starting) => opened[opened.push(await starting) - 1];
let model;
let ours;

beforeAll(async () => {
  const reply = { text: ANSWER, tokenDelayMs: 20, usage: { inputTokens: 100, outputTokens: 20 } };
  model = await keep(startModelServer(() => reply));
  ours = await keep(ourWorker(model));
});
afterAll(() => Promise.all(opened.map((server) => server.close())));

const tokensIn = (events) => events.reduce((sum, { metadata }) => sum + (metadata?.usage?.total_tokens ?? 0), 0);

describe.each(KITS)("bat-adk %s", (kit) => {
  const old = kit === "2026.3";
  let worker;
  let caller;

  beforeAll(async () => {
    const remotes = {
      "remote-agents": [{ name: "ours", url: ours.url, protocol: "a2a" }],
      "mcp-servers": [{ name: "ours", url: ours.mcpUrl }],
    };
    const starting = [keep(theirAgent(kit, { checkpoints: true }, { env: model.env })), keep(theirAgent(kit, remotes))];
    await Promise.allSettled(starting);
    [worker, caller] = await Promise.all(starting);
  });

  /** Every event of their caller's stream. */
  async function tellTheirs(text, contextId = randomUUID()) {
    onTestFailed(() => console.log(caller.log()));
    const events = [];
    const client = new TestClient(caller.url, { version: old ? "0.3" : "1.0" });
    for await (const event of client.stream(text, { contextId })) events.push(event);
    return events;
  }

  async function ourClient(url, protocol) {
    onTestFailed(() => console.log(worker.log()));
    const running = await ourCaller(url, protocol);
    onTestFinished(() => running.close());
    return new TestClient(running.url);
  }

  it("gets our whole answer over A2A, and neither a first chunk nor the closing status", async () => {
    const contextId = randomUUID();
    for (const _turn of [1, 2]) expect((await tellTheirs("Tell me", contextId)).at(-1).text).toBe(ANSWER);
  });

  it("gets our whole answer when its message has no contextId", async () => {
    expect((await tellTheirs("no context")).at(-1).text).toBe(ANSWER);
  });

  // Only the old kit reports usage on its stream.
  it.runIf(old)("adds our usage to its own", async () => {
    expect(tokensIn(await tellTheirs("Tell me"))).toBe(USAGE.total_tokens);
  });

  it("relays our question, and its reply goes on with the same task", async () => {
    const contextId = randomUUID();
    const asked = (await tellTheirs("greet", contextId)).at(-1);
    expect(asked).toMatchObject({ state: "input-required", statusText: "Who are you?" });
    expect((await tellTheirs("Ada", contextId)).at(-1).text).toBe("Hello, Ada");
    expect(await new TestClient(ours.url).list({ contextId })).toMatchObject([{ state: "completed" }]);
  });

  it("gets our answer and our question over MCP", async () => {
    expect((await tellTheirs("mcp:Tell me")).at(-1).text).toBe(ANSWER);
    const contextId = randomUUID();
    expect((await tellTheirs("mcp:greet", contextId)).at(-1).text).toContain("Who are you?");
    expect((await tellTheirs("mcp:Ada", contextId)).at(-1).text).toBe("Hello, Ada");
  });

  it("passes the check of its card", async () => {
    expect(await (await connectA2A(worker.url)).probe()).toBeUndefined();
  });

  it("answers us over A2A, with its usage if it reports any", async () => {
    const task = await (await ourClient(worker.url, "a2a")).send("Tell me");
    expect(task).toMatchObject({ state: "completed", text: ANSWER });
    expect(task.metadata.usage_by_agent).toMatchObject({ "Their Agent": old ? USAGE : null });
  });

  it.runIf(old)("answers us, with its usage, when its card turns streaming off", async () => {
    const { url } = await keep(theirAgent(kit, {}, { env: model.env, streaming: false }));
    const task = await (await ourClient(url, "a2a")).send("Tell me");
    expect(task).toMatchObject({ state: "completed", text: ANSWER, metadata: { usage_total: USAGE } });
  });

  it("has its question relayed by us, and gets the reply", async () => {
    const client = await ourClient(worker.url, "a2a");
    const asked = await client.send("greet");
    expect(asked).toMatchObject({ state: "input-required", question: { text: "Who are you?" } });
    expect(await client.reply(asked, "Ada")).toMatchObject({ state: "completed", text: "Hello, Ada" });
  });

  // Only the old kit serves MCP.
  it.runIf(old)("answers us over MCP", async () => {
    const task = await (await ourClient(worker.mcpUrl, "mcp")).send("Tell me");
    expect(task).toMatchObject({ state: "completed", text: ANSWER });
  });
});

it.each(["JSONRPC", "HTTP+JSON"])(
  "the official Python client streams, replies and cancels over %s",
  async (binding) => {
    const script = [join(SCRIPTS, "sdk_client.py"), ours.url, binding];
    const { answer, question, ...seen } = JSON.parse(
      (await run(pythonOf("2026.10"), script, { env: PYTHON_ENV })).stdout,
    );

    const chunks = answer.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts[0].text ?? []);
    expect(chunks.length).toBeGreaterThan(1);
    expect(chunks.join("")).toBe(ANSWER);
    expect(tokensIn(answer.flatMap(Object.values))).toBe(USAGE.total_tokens);
    expect(question.at(-1).statusUpdate.status.message.parts).toEqual([{ text: "Who are you?" }]);
    expect(seen).toMatchObject({
      answered: { status: { state: "TASK_STATE_COMPLETED" }, artifacts: [{ parts: [{ text: "Hello, Ada" }] }] },
      listed: { tasks: [{ id: seen.answered.id }] },
      canceled: { status: { state: "TASK_STATE_CANCELED" } },
      missing: "The task was not found.",
    });
  },
);
