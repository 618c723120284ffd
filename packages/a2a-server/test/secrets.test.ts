import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentConfig, ask, BradkError, step } from "@bradk/core";
import { mcpConnector } from "@bradk/mcp-bridge";
import { Agent, agentTools, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockMcpServer, TestClient } from "@bradk/testing";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { collect, serve } from "./rig.js";

// Each holds "s3cr", which must then be found nowhere.
const env = { SERVICE_API_KEY: 's3cr "in"/the+env', BRADK_DEV: "1" };
const headers = { "x-api-key": "s3cr-header", "x-net": "s3cr0123456789abcdef", "x-region": "eu-west-1" };
const CREDENTIAL = "s3cr-of-the-caller";

const echo = (sent) => `Bad ${sent["x-api-key"]} ${sent["x-net"]} ${sent.authorization?.slice(7)} ${sent["x-region"]}`;
const local = (name, run) => tool(run, { name, description: name, schema: z.object({}) });
const key = env.SERVICE_API_KEY;
const LOCAL_TOOLS = [
  local("throws", () => {
    const cause = new Error(JSON.stringify({ key }));
    throw Object.assign(new Error(`Bad ?key=${encodeURIComponent(key)}`, { cause }), { request: { headers: { key } } });
  }),
  local("throws_dom", () => Promise.reject(new DOMException(`Bad ${key}`))),
  local("returns", () => new ToolMessage({ tool_call_id: "returns", status: "error", content: `Bad ${key}` })),
];
const CALLS = ["mcp_result", "mcp_error", "call_test_agent", ...LOCAL_TOOLS.map(({ name }) => name)];

const CALLERS = {
  "an Agent": (llm, tools) => new Agent({ llm, tools }),
  "a ToolNode": (llm, tools) =>
    new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await llm.invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge(START, "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model"),
};

/** Serves on SQLite. `everything` gives what the log and the database's files hold. */
async function start(graph, config = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bradk-secrets-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const persistence = { type: "sqlite", url: join(directory, "agent.db") };
  const authenticate = () => ({ name: "kim" });
  const { url, logs } = await serve(undefined, { graph, env, authenticate, config: { persistence, ...config } });
  const files = () => readdirSync(directory).map((file) => readFileSync(join(directory, file), "latin1"));
  return { client: new TestClient(url, { token: CREDENTIAL }), everything: () => JSON.stringify([logs, files()]) };
}

describe.each(Object.entries(CALLERS))("called by %s", (_name, caller) => {
  test("no tool's error takes a secret to the model, the caller, the store or the log", async () => {
    await using mcp = await startMockMcpServer({
      mcp_result: (_args, call) => ({ isError: true, content: [{ type: "text", text: echo(call.headers) }] }),
      mcp_error: (_args, call) => Promise.reject(new Error(echo(call.headers))),
    });
    const worker = await serve(() => Promise.reject(new BradkError("refused", `Bad ${key} ${headers["x-net"]}`)));
    const llm = new ScriptedModel(({ messages }) => {
      const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text.split("\n")[0]);
      const toolCalls = CALLS.map((name) => ({ id: name, name, args: { query: "go" } }));
      return results.length > 0 ? results.join("\n") : { toolCalls };
    });
    const { client, everything } = await start(
      async (config) => caller(llm, [...(await config.listTools()), ...(await agentTools(config)), ...LOCAL_TOOLS]),
      {
        mcpServers: [{ name: "net", url: mcp.url, headers, forwardCredential: true }],
        remoteAgents: [{ name: "worker", url: worker.url }],
      },
    );
    const events = await collect(client.stream("go"));
    const task = await client.get(events[0].id);
    const hidden = "\\[redacted\\]";
    expect(task.text.split("\n")).toEqual(
      [
        ...Array(2).fill(`Bad ${hidden} ${hidden} ${hidden} eu-west-1$`),
        `Bad ${hidden} ${hidden}$`,
        `Bad \\?key=${hidden}$`,
        ...Array(2).fill(`Bad ${hidden}$`),
      ].map((pattern) => expect.stringMatching(pattern)),
    );
    expect(everything()).toContain("eu-west-1");
    expect(JSON.stringify([events, llm.requests]) + everything()).not.toContain("s3cr");
  });
});

test("nor does a step's recorded error, or one that fails the task", async () => {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("work", async () => {
      await step("call", () => Promise.reject(new Error(`Bad ${key}`))).catch(() => {});
      ask("Go on?");
      throw new BradkError("refused", `Bad ${key}`);
    })
    .addEdge(START, "work");
  const { client, everything } = await start(graph);
  const waiting = await client.send("go");
  expect(await client.reply(waiting, "yes")).toMatchObject({ state: "failed", statusText: "Bad [redacted]" });
  expect(everything()).not.toContain("s3cr");
});

test("a result that is no error stays as it is", async () => {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("work", async () => ({ messages: [new AIMessage(await local("read", () => key).invoke({}))] }))
    .addEdge(START, "work");
  expect((await (await start(graph)).client.send("go")).text).toBe(key);
});

test.each([
  [{ headers: { authorization: "Bearer s3cr-token" } }, "bad s3cr-token.", "bad [redacted]."],
  [{ headers: { authorization: `Basic ${btoa("me:s3cr-pw")}` } }, "me s3cr-pw", "me [redacted]"],
  [{ headers: { cookie: "a=1; sid=s3cr-cookie" } }, "sid s3cr-cookie", "sid [redacted]"],
  [{ headers: { "x-key": "s3cr" } }, "s3cr, not s3crecy", "[redacted], not s3crecy"],
  [{ query: "?api_key=s3cr-query" }, "s3cr-query", "[redacted]"],
  [{}, "Basic authentication failed", "Basic authentication failed"],
])("with no server and no run, and %j, %j becomes %j", async ({ query = "", ...entry }, said, shown) => {
  await using mcp = await startMockMcpServer({
    fail: () => ({ isError: true, content: [{ type: "text", text: said }] }),
  });
  const settings = { mcpServers: [{ name: "net", url: mcp.url + query, ...entry }] };
  const config = AgentConfig.from(settings, { connectors: [mcpConnector], env: {} });
  onTestFinished(() => config.close());
  const [fail] = await config.listTools();
  await expect(fail.invoke({})).rejects.toMatchObject({ message: shown, stack: expect.stringContaining(shown) });
});
