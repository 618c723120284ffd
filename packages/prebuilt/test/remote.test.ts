import { ScriptedModel } from "@bradk/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Agent, agentTool, agentTools, CallAgentNode } from "../src/index.js";
import { call, collect, compileNode, configOf, resultsSeen, stateOf } from "./rig.js";

const thread = { threadId: "t" };
const usage = { inputTokens: 5, outputTokens: 2, totalTokens: 7, inferenceTime: 0 };

/** A config whose remote agents, by assigned name, live in this process. `reply` gives the updates for a message. */
function teamOf(agents) {
  const sent = [];
  const a2aAgent = async ({ name: assigned }) => {
    const { name, reply, down } = agents[assigned];
    if (down) throw new Error("connection refused");
    const skills = [{ id: "tilt", name: "Tilt", description: "Tilts antennas.", tags: [] }];
    return {
      name,
      card: { name, description: "Tunes cells.", skills },
      close: async () => {},
      async *send(message) {
        sent.push({ to: assigned, ...message });
        for (const update of reply(message)) yield { taskId: "r1", contextId: message.contextId, ...update };
      },
    };
  };
  const remoteAgents = Object.keys(agents).map((name) => ({ name, url: "http://localhost:1", required: false }));
  return { sent, config: configOf({ remoteAgents }, { connectors: [{ a2aAgent }] }) };
}

const tuner = (reply) => teamOf({ tuner: { name: "Tuning Agent", reply } });
const asking = ({ replyTo, parts }) => [
  replyTo ? { state: "completed", text: `Tuned ${parts[0].text}.` } : { state: "input-required", text: "Which cell?" },
];
const ENDINGS = [
  ["failed", [{ state: "failed", text: "No power." }], "Tuning Agent failed: No power."],
  ["rejected", [{ state: "rejected", text: "Not mine." }], "Tuning Agent rejected the task: Not mine."],
  ["canceled", [{ state: "canceled" }], "Tuning Agent canceled the task."],
  ["unreachable", [{ state: "working" }], "Tuning Agent is unreachable"],
];

describe("CallAgentNode", () => {
  const compile = (config, options = {}, state = stateOf()) => {
    const basics = { state, agentName: "Tuning Agent", buildMessage: ({ query }) => query, outputKey: "response" };
    return compileNode(state, () => new CallAgentNode({ config, ...basics, ...options }).asRunnable(), config);
  };

  test("passes on progress, usage, the answer and its data, in one remote conversation", async () => {
    const done = { state: "completed", text: "Tuned.", parts: [{ kind: "data", data: { tilt: 4 } }], usage };
    const { config, sent } = tuner(() => [{ state: "working", text: "Tilting…" }, done]);
    const runner = await compile(config);
    const { statuses, result } = await collect(runner.stream("fix", thread));
    expect(statuses).toEqual(["Tuning Agent: Tilting…"]);
    expect(result).toMatchObject({ content: 'Tuned.\n{"tilt":4}', usage: { byAgent: { "Tuning Agent": usage } } });
    await runner.run("again", thread);
    expect(sent[1]).toMatchObject({ contextId: sent[0].contextId, parts: [{ text: "again" }] });
  });

  test("relays a question, and the answer goes to the same remote task", async () => {
    const { config, sent } = tuner(asking);
    const runner = await compile(config);
    expect(await runner.run("fix", thread)).toMatchObject({ taskStatus: "input-required", content: "Which cell?" });
    expect((await runner.run("north", thread)).content).toBe("Tuned north.");
    expect(sent.map(({ replyTo }) => replyTo?.taskId)).toEqual([undefined, "r1"]);
  });

  test("with inputRequiredKey, the graph gets the question, and its next message is the reply", async () => {
    const { config, sent } = tuner(asking);
    const state = stateOf({ asks: z.boolean().default(false) }, { isWaitingForHumanInput: ({ asks }) => asks });
    const runner = await compile(config, { inputRequiredKey: "asks" }, state);
    expect(await runner.run("fix", thread)).toMatchObject({ taskStatus: "input-required", content: "Which cell?" });
    expect(await runner.run("north", thread)).toMatchObject({ taskStatus: "completed", content: "Tuned north." });
    expect(sent.map(({ replyTo }) => replyTo?.taskId)).toEqual([undefined, "r1"]);
  });

  test.each(ENDINGS)(
    "a remote task that ends %s fails ours, unless statusKey takes it",
    async (ending, updates, text) => {
      const { config } = tuner(() => updates);
      const failed = await (await compile(config)).run("fix");
      expect(failed).toMatchObject({ error: { code: "remote_error" }, content: expect.stringContaining(text) });
      const toTaskResult = ({ outcome }) => ({ taskStatus: "completed", content: outcome });
      const state = stateOf({ outcome: z.string().default("") }, { toTaskResult });
      expect((await (await compile(config, { statusKey: "outcome" }, state)).run("fix")).content).toBe(ending);
    },
  );

  test("mistakes are named", async () => {
    const { config, sent } = tuner(asking);
    await config.connect();
    await expect(compile(config, { agentName: "Tuner Agent" })).rejects.toThrow(/It has: "Tuning Agent"/);
    await expect(compile(config, { inputRequiredKey: "query" })).rejects.toThrow(/cannot hold a boolean/);
    await expect(compile(config, { buildMessage: undefined })).rejects.toThrow(/a buildMessage function/);
    expect((await (await compile(config, { buildMessage() {} })).run("fix")).content).toMatch(/gave nothing to send/);
    expect(sent).toEqual([]);
  });
});

describe("agents as tools", () => {
  const supervisorOf = async (config) => {
    const llm = new ScriptedModel([call("call_tuning_agent", { query: "fix" }), "Done."]);
    return { llm, runner: await new Agent({ llm, tools: () => agentTools(config) }).compile({ config }) };
  };

  test("the tool is described from the card, and a question passes through it with nothing repeated", async () => {
    const { config, sent } = tuner(asking);
    const { llm, runner } = await supervisorOf(config);
    expect((await runner.run("go", thread)).content).toBe("Which cell?");
    expect((await runner.run("north", thread)).content).toBe("Done.");
    expect([resultsSeen(llm), sent.length, llm.requests.length]).toEqual([["Tuned north."], 2, 2]);
    expect(llm.requests[0].tools).toMatchObject([
      {
        description: 'Asks the agent "Tuning Agent". Tunes cells.\n- Tilt: Tilts antennas.',
        parameters: { properties: { query: { type: "string" } }, required: ["query"] },
      },
    ]);
  });

  test.each(ENDINGS)("the model is told of a remote task that ends %s", async (_, updates, text) => {
    const { llm, runner } = await supervisorOf(tuner(() => updates).config);
    expect((await runner.run("go")).content).toBe("Done.");
    expect(resultsSeen(llm)).toEqual([expect.stringContaining(text)]);
  });

  test.each([
    ["RNG Agent", "call_rng_agent"],
    ["HelperAgent", "call_helper_agent"],
    ["RNGAgent", "call_rng_agent"],
    ["A2A  bridge (v2)", "call_a2a_bridge_v2"],
    ["Agent Météo", "call_agent_meteo"],
    ["天气", expect.stringMatching(/^call_agent_[0-9a-f]{8}$/)],
    ["long ".repeat(30), expect.stringMatching(/^call_long_\w{54}$/)],
  ])("%s is named in snake_case", (name, expected) => {
    expect(agentTool({ name }).name).toEqual(expected);
  });

  test("names are unique, each reaches its own agent, and one that is down joins once it is up", async () => {
    const reply = () => [{ state: "completed", text: "ok" }];
    const agents = {
      east: { name: "Tuner", reply },
      west: { name: "Tuner", reply },
      late: { name: "Log", down: true },
    };
    const { config, sent } = teamOf(agents);
    const names = async (options) => (await agentTools(config, options)).map(({ name }) => name);
    expect(await names()).toEqual(["call_tuner_east", "call_tuner_west"]);
    agents.late.down = false;
    expect((await names()).at(-1)).toBe("call_log");
    expect((await names({ beside: [{ name: "call_log" }] })).at(-1)).toBe("call_log_late");
    const llm = new ScriptedModel([call("call_tuner_west", { query: "fix" }), "Done."]);
    await new Agent({ llm, tools: () => agentTools(config) }).run("go");
    expect(sent.map(({ to }) => to)).toEqual(["west"]);
  });
});
