import { requireApproval, toolHints } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockMcpServer } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect, onTestFinished, test } from "vitest";
import { serve } from "./rig.js";

const marked = (annotations) => ({ annotations, run: () => "done" });
const destructive = marked({ destructiveHint: true });
const plain = () => "done";

/** Each calls the tool that the message names. `tools` is a list, or a function that gives one. */
const CALLERS = {
  "an Agent": (tools) => {
    const script = ({ messages }) => {
      const { role, text } = messages.at(-1);
      return role === "tool" ? text : { toolCalls: [{ name: text }] };
    };
    return new Agent({ llm: new ScriptedModel(script), tools });
  },
  "a ToolNode": (tools) =>
    new StateGraph(MessagesAnnotation)
      .addNode("call", ({ messages }) => ({
        messages: [new AIMessage({ content: "", tool_calls: [{ id: "1", name: messages.at(-1).text, args: {} }] })],
      }))
      .addNode("tools", async (state) => new ToolNode(Array.isArray(tools) ? tools : await tools()).invoke(state))
      .addNode("say", ({ messages }) => ({ messages: [new AIMessage(messages.at(-1).text)] }))
      .addEdge(START, "call")
      .addEdge("call", "tools")
      .addEdge("tools", "say"),
};

async function start(offered, entry = {}, build = (config) => CALLERS["an Agent"](() => config.listTools())) {
  const mcp = await startMockMcpServer(offered);
  onTestFinished(() => mcp.close());
  let config;
  const graph = (given) => {
    config = given;
    return build(config);
  };
  const served = await serve(undefined, { graph, config: { mcpServers: [{ name: "net", url: mcp.url, ...entry }] } });
  const hasMark = async (name) =>
    (await config.describeTools("net")).tools.some((tool) => tool.name === name && tool.hints.destructiveHint);
  return { ...served, mcp, config, hasMark, ran: () => mcp.calls.map(({ name }) => name) };
}

describe.each(Object.entries(CALLERS))("called by %s", (_name, caller) => {
  const fresh = (config) => caller(() => config.listTools());
  const kept = async (config) => caller(await config.listTools());

  test("a destructive tool that the server gains runs only after a yes", async () => {
    const { client, mcp, hasMark, ran } = await start({ read: plain }, {}, fresh);
    await mcp.setTools({ read: plain, wipe_cell: destructive });
    await expect.poll(() => hasMark("wipe_cell")).toBe(true);
    expect((await client.reply(await client.send("wipe_cell"), "no")).text).toMatch(/refused/);
    expect(ran()).toEqual([]);
    expect((await client.reply(await client.send("wipe_cell"), "yes")).text).toBe("done");
    expect(ran()).toEqual(["wipe_cell"]);
  });

  test("a tool that code has kept asks once the server marks it, and a no holds when the mark goes", async () => {
    const { client, mcp, hasMark, ran } = await start({ reset: plain }, {}, kept);
    expect((await client.send("reset")).text).toBe("done");
    await mcp.setTools({ reset: destructive });
    await expect.poll(() => hasMark("reset")).toBe(true);
    const [refused, approved] = [await client.send("reset"), await client.send("reset")];
    await mcp.setTools({ reset: plain });
    await expect.poll(() => hasMark("reset")).toBe(false);
    expect((await client.reply(refused, "no")).text).toMatch(/refused/);
    expect(ran()).toEqual(["reset"]);
    expect((await client.reply(approved, "yes")).text).toBe("done");
    expect(ran()).toEqual(["reset", "reset"]);
  });

  test.each([
    ["still marked", destructive, "no", []],
    ["no longer marked", plain, "no", []],
    ["no longer marked", plain, "yes", ["reset"]],
  ])(
    "its verdict holds when the tool is listed afresh, as after a restart (%#: %s)",
    async (_case, then, reply, calls) => {
      let tools;
      const { client, config, mcp, hasMark, ran } = await start({ reset: plain }, {}, () => caller(() => tools));
      tools = await config.listTools();
      await mcp.setTools({ reset: destructive });
      await expect.poll(() => hasMark("reset")).toBe(true);
      const asked = await client.send("reset");
      await mcp.setTools({ reset: then });
      await expect.poll(() => hasMark("reset")).toBe(then === destructive);
      tools = await config.listTools();
      await client.reply(asked, reply);
      expect([asked.state, ran()]).toEqual(["input-required", calls]);
    },
  );

  test.each([
    ["no", []],
    ["yes", ["wipe"]],
  ])("a %s holds when the server takes the mark away before the reply", async (reply, calls) => {
    const { client, mcp, hasMark, ran } = await start({ wipe: destructive }, {}, fresh);
    const asked = await client.send("wipe");
    await mcp.setTools({ wipe: plain });
    await expect.poll(() => hasMark("wipe")).toBe(false);
    expect([(await client.reply(asked, reply)).state, ran()]).toEqual(["completed", calls]);
  });

  test("a destructive tool that code guards too asks once", async () => {
    const guarded = async (config) => caller((await config.listTools()).map((tool) => requireApproval(tool)));
    const { client } = await start({ wipe: destructive }, {}, guarded);
    expect(await client.reply(await client.send("wipe"), "yes")).toMatchObject({ state: "completed", text: "done" });
  });

  test("a tool that `tools` leaves out cannot be called", async () => {
    const { client, ran } = await start({ read_kpi: plain, drop: plain }, { tools: ["read_*"] }, fresh);
    expect([(await client.send("drop")).text, ran()]).toEqual([expect.stringMatching(/^Error/), []]);
  });
});

test.each([
  [{}, destructive, "input-required"],
  [{}, marked({ destructiveHint: "true", readOnlyHint: "?" }), "input-required"],
  [{}, marked({ destructiveHint: false }), "completed"],
  [{ "require-approval": false }, destructive, "input-required"],
  [{ "no-approval": ["cache.clear"] }, destructive, "completed"],
  [{ "no-approval": ["cache_*"], "require-approval": true }, destructive, "completed"],
  [{ "no-approval": ["*"], "require-approval": ["cache_clear"] }, plain, "input-required"],
  [{ "require-approval": ["*.clear"] }, plain, "input-required"],
])("with %j, a call of %j is %s", async (entry, tool, state) => {
  const { client } = await start({ "cache.clear": tool }, entry);
  expect((await client.send("cache_clear")).state).toBe(state);
});

test("code gets only the tools that are offered, with their hints", async () => {
  const offered = { read_kpi: marked({ readOnlyHint: true }), reread_kpi: plain, "a.b": destructive, aXb: plain };
  const { config, logs } = await start(offered, { tools: ["read_*", "a.b*", "write_*"] });
  expect((await config.listTools()).map((tool) => [tool.name, toolHints(tool)])).toEqual([
    ["read_kpi", { readOnlyHint: true }],
    ["a_b", { destructiveHint: true }],
  ]);
  expect(await config.mcpServer("net")).not.toHaveProperty("listTools");
  expect(logs.map(({ msg }) => msg)).toContainEqual(expect.stringContaining('tools names "write_*"'));
  expect(await (await start(offered, { tools: [] })).config.listTools()).toEqual([]);
});
