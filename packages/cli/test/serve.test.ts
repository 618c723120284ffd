import { readdirSync } from "node:fs";
import { startMockAgent, startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, it } from "vitest";
import { bradk, card, folder, freePort, kept, serve } from "./rig.js";

const listen = async (config, model) => new TestClient((await serve(config, model.env)).url);

describe("bradk serve", () => {
  it("serves a folder's card, config and .env over A2A and MCP, and stops on SIGTERM", async () => {
    const mcp = await kept(startMockMcpServer({ read_kpi: () => "42 Mbit/s" }));
    const helper = await kept(startMockAgent(({ text }) => `helped with ${text}`, { name: "Radio Helper" }));
    const calls = [{ name: "read_kpi" }, { name: "call_radio_helper", args: { query: "cell 7" } }];
    const model = await kept(
      startModelServer(({ messages }) => {
        const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
        return results.length > 0 ? results.join(", ") : { toolCalls: calls };
      }),
    );
    const directory = folder({
      "agent.json": card,
      ".env": `MODEL=openai:scripted\nBASE_URL=${model.baseUrl}`,
      "config.yaml": {
        instructions: "You look after a radio network.",
        "mcp-servers": [{ name: "net", url: mcp.url }],
        "remote-agents": [{ name: "helper", url: helper.url }],
      },
    });

    const run = bradk(["serve", directory, "--port", "0", "--mcp-port", "0"], { env: { BASE_URL: "" } });
    const [, url, mcpUrl] = await run.prints(/Test Agent is serving A2A at (\S+) and MCP at ([^\s"]+)/);
    const task = await new TestClient(url).send("How is cell 7?");
    expect(task).toMatchObject({ state: "completed", text: "42 Mbit/s, helped with cell 7" });
    expect(model.requests[0].messages[0]).toMatchObject({ role: "system", text: "You look after a radio network." });

    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
    expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual(["call_agent", "get_agent_card"]);
    await client.close();
    run.child.kill("SIGTERM");
    expect((await run.done).code).toBe(0);
    expect(readdirSync(`${directory}/data`)).toContain("Test Agent.db");
  });

  it("exits with the cause, and no stack, when it cannot start", async () => {
    const { code, stderr } = await bradk(["serve", folder({ "agent.json": card }), "--port", "0"]).done;
    expect(code).toBe(1);
    expect(stderr).toMatch(/^No model is configured\. Set MODEL.*\nVariables were read .*\.env\.\n$/);
  });

  it("warns that it leaves a folder's code out", async () => {
    const { stderr } = await bradk(["serve", folder({ "agent.json": card, "src/main.ts": "" }), "--port", "0"]).done;
    expect(stderr).toMatch(/bradk serve does not run .*main\.ts/);
  });

  it("offers an optional server's tools and an optional agent once they appear", async () => {
    const [mcpPort, agentPort] = [await freePort(), await freePort()];
    const model = await kept(startModelServer(({ tools }) => `tools: ${tools.map(({ name }) => name)}`));
    const config = {
      mcpServers: [{ name: "net", url: `http://127.0.0.1:${mcpPort}/mcp`, required: false }],
      remoteAgents: [{ name: "helper", url: `http://127.0.0.1:${agentPort}`, required: false }],
    };
    const client = await listen(config, model);
    expect((await client.send("hi")).text.trim()).toBe("tools:");
    await kept(startMockMcpServer({ read_kpi: () => "" }, { port: mcpPort }));
    await kept(startMockAgent(() => "", { name: "Late One", port: agentPort }));
    await expect.poll(async () => (await client.send("hi")).text).toBe("tools: read_kpi,call_late_one");
  });

  it("with memory: true remembers, recalls and forgets, apart by caller", async () => {
    const model = await kept(
      startModelServer(({ messages }) => {
        const { role, text } = messages.at(-1);
        return role === "tool" ? text : { toolCalls: [JSON.parse(text)] };
      }),
    );
    const tokens = { engineer: "engineer-token-0123456789", ops: "ops-token-0123456789" };
    const { url } = await serve({ memory: true, auth: { tokens } }, model.env);
    const [engineer, ops] = Object.values(tokens).map((token) => async (name, args) => {
      return (await new TestClient(url, { token }).send(JSON.stringify({ name, args }))).text;
    });
    await engineer("remember", { text: "Looks after cell 7" });
    const [{ id, text }] = JSON.parse(await engineer("recall", { query: "cell" }));
    expect(text).toBe("Looks after cell 7");
    expect(await ops("recall", { query: "cell" })).toContain("Nothing is remembered");
    expect(await ops("forget", { id })).toContain("No memory has the id");
    expect(await engineer("forget", { id })).toBe("Forgotten.");
    expect(await engineer("recall", {})).toContain("Nothing is remembered");
  });

  it.each([
    { limits: {}, wanted: 30, made: 25, state: "completed" },
    { limits: { maxToolCalls: 40 }, wanted: 30, made: 30, state: "completed" },
    { limits: { maxToolCalls: 3 }, wanted: 4, made: 3, state: "failed" },
  ])("with limits $limits, makes $made of $wanted tool calls", async ({ limits, wanted, made, state }) => {
    const mcp = await kept(startMockMcpServer({ read_kpi: () => "fine" }));
    const round = (length) => ({ toolCalls: Array.from({ length }, (_, n) => ({ name: "read_kpi", args: { n } })) });
    const model = await kept(startModelServer([round(wanted - 1), round(1), "done", "done"]));
    const client = await listen({ limits, mcpServers: [{ name: "net", url: mcp.url }] }, model);
    expect((await client.send("go")).state).toBe(state);
    expect(mcp.calls).toHaveLength(made);
  });
});
