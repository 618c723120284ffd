import { existsSync } from "node:fs";
import { startMockAgent, startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { card, folder, freePort, inProcess, kept, serve } from "./rig.js";

/** Examines a healthy agent, after `change` has had its way with the files. */
async function examine(change = async (_files) => {}) {
  const model = await kept(startModelServer(() => "OK"));
  const mcp = await kept(startMockMcpServer({ read_kpi: () => "" }));
  const helper = await kept(startMockAgent(() => "hello"));
  const config = {
    endpoint: { port: 0 },
    model: { provider: "openai", name: "scripted", base_url: model.baseUrl },
    persistence: { type: "sqlite", url: "agent.db" },
    "mcp-servers": [{ name: "net", url: mcp.url }],
    "remote-agents": [{ name: "helper", url: helper.url }],
  };
  const files = { "agent.json": card, "config.yaml": config };
  await change({ files, config, down: `http://127.0.0.1:${await freePort()}` });
  const { code, stdout } = await inProcess(["doctor", folder(files), "--json"]);
  return { code, ...JSON.parse(stdout), mcp };
}

const refusing = () =>
  kept(
    startMockAgent(() => "", { intercept: ({ operation }) => (operation === "card" ? undefined : { status: 401 }) }),
  );
const wrongKey = () => kept(startModelServer(() => ({ error: { status: 401 } })));

describe("bradk doctor", () => {
  it("passes a healthy agent, and calls none of its tools", async () => {
    const { code, findings, mcp } = await examine();
    expect(findings.map(({ check, status }) => `${check}: ${status}`)).toEqual(
      ["config", "card", "server", "model", "store", 'MCP server "net"', 'remote agent "helper"'].map(
        (name) => `${name}: ok`,
      ),
    );
    expect([code, mcp.calls]).toEqual([0, []]);
  });

  it("takes roles, shares, schedules, memory and history", async () => {
    const { code, findings } = await examine(({ config }) => {
      config["mcp-servers"][0].approval = { by: "sre-lead", editable: true };
      Object.assign(config, {
        auth: { tokens: { lead: ["old-token", "new-token"] }, roles: { "sre-lead": ["lead"] } },
        limits: { "per-caller": { "max-running-tasks": 2, "max-tokens": 1000 } },
        schedules: [{ name: "watch", cron: "* * * * * *", timezone: "Europe/Paris", message: "Check." }],
        history: { content: true },
        memory: true,
      });
    });
    expect([code, findings.filter(({ status }) => status !== "ok")]).toEqual([0, []]);
  });

  it.each([
    [
      "config",
      /schedules\[0\]\.cron/,
      ({ config }) => (config.schedules = [{ name: "a", cron: "61 *", message: "a" }]),
    ],
    ["card", /agent\.json:1.*comma.*Remove it/, ({ files }) => (files["agent.json"] = '{"name": "A",}')],
    [
      "config",
      /config\.yaml:\d+: mcp-servers\[0\]\.url is missing/,
      ({ config }) => delete config["mcp-servers"][0].url,
    ],
    ["config", /\.env:1: this line is not NAME=value/, ({ files }) => (files[".env"] = "oops")],
    ["server", /endpoint\.url must be an http/, ({ config }) => (config.endpoint.url = "ftp://localhost")],
    ["config", /checkpoint is not a known key/, ({ config }) => (config.checkpoint = true)],
    ["server", /beyond loopback.*auth: none/, ({ config }) => (config.endpoint.host = "0.0.0.0")],
    ["card", /demands a credential/, ({ files }) => (files["agent.json"] = { ...card, security: [{ key: [] }] })],
    [
      "store",
      /cannot be kept.*BRADK_DATA_DIR/,
      ({ files, config }) => delete config.persistence && Object.assign(files, { data: "a file" }),
    ],
    ["server", /same token/, ({ config }) => (config.auth = { tokens: { a: "token", b: "token" } })],
    ["server", /LOG_LEVEL is "loud"/, () => vi.stubEnv("LOG_LEVEL", "loud")],
    [
      "auth",
      /Check auth\.jwt\.jwks-url/,
      ({ config, down }) => (config.auth = { jwt: { issuer: "i", audience: "a", "jwks-url": down } }),
    ],
    ["model", /Set MODEL/, ({ config }) => delete config.model],
    ["model", /Set OPENAI_API_KEY/, ({ config }) => delete config.model.base_url],
    ["model", /401.*key/is, async ({ config }) => (config.model.base_url = (await wrongKey()).baseUrl)],
    ["store", /not a bradk database.*another file/, ({ files }) => (files["agent.db"] = "someone's notes ".repeat(50))],
    [
      "store",
      /Check the URL/,
      ({ config, down }) => (config.persistence = { type: "postgres", url: `${down.replace("http", "postgres")}/db` }),
    ],
    ['MCP server "net"', /unreachable.*Start it/, ({ config, down }) => (config["mcp-servers"][0].url = down)],
    [
      'MCP server "net"',
      /Did you mean "read_kpi"/,
      ({ config }) => (config["mcp-servers"][0]["require-approval"] = ["read_kip"]),
    ],
    ['remote agent "helper"', /Start it/, ({ config, down }) => (config["remote-agents"][0].url = down)],
    [
      'remote agent "helper"',
      /401.*authorization/,
      async ({ config }) => (config["remote-agents"][0].url = (await refusing()).url),
    ],
  ])("names a fault of the %s, and only that: %s", async (check, message, plant) => {
    onTestFinished(() => vi.unstubAllEnvs());
    const { code, ok, findings } = await examine(plant);
    expect(findings.filter(({ status }) => status === "fail")).toEqual([
      { check, status: "fail", message: expect.stringMatching(message) },
    ]);
    expect([code, ok]).toEqual([1, false]);
  });

  it.each([
    ["warn", /card says A2A 0.3, but it speaks 1.0/, { card: { supportedInterfaces: [], url: "/" } }],
    ["warn", /card says A2A 1.0, but it speaks 0.3/, { version: "0.3", card: { protocolVersion: "1.0" } }],
    [
      "fail",
      /does not answer in A2A at \/\./,
      { intercept: ({ path }) => (path === "/" ? { status: 404 } : undefined) },
    ],
  ])("says %s of a worker that is not as its card says: %s", async (status, message, options) => {
    const helper = await kept(startMockAgent(() => "", options));
    const { findings } = await examine(({ config }) => (config["remote-agents"][0].url = helper.url));
    expect(findings.at(-1)).toMatchObject({ status, message: expect.stringMatching(message) });
    expect(helper.messages).toEqual([]);
  });

  it("lists each tool with its guard, and names the entries that match nothing", async () => {
    const destructive = { annotations: { destructiveHint: true }, run: () => "" };
    const reader = { annotations: { readOnlyHint: true }, run: () => "" };
    const mcp = await kept(
      startMockMcpServer({ read: reader, apply: () => "", wipe: destructive, clear: destructive, other: () => "" }),
    );
    const lists = { tools: ["*a*", "wipe", "list_*"], "require-approval": ["apply"], "no-approval": ["clear", "wip"] };
    const { code, findings } = await examine(({ config }) => {
      Object.assign(config["mcp-servers"][0], { url: mcp.url, ...lists });
    });
    const { status, message } = findings.find(({ check }) => check.startsWith("MCP"));
    expect([code, status]).toEqual([0, "warn"]);
    expect(message.split("\n")).toEqual([
      "Mock MCP offers 4 tools",
      "  read: runs unasked (marked read-only)",
      "  apply: needs approval (require-approval)",
      "  wipe: needs approval (destructiveHint)",
      "  clear: runs unasked (no-approval, marked destructive)",
      "  other: left out by tools",
      expect.stringContaining('tools names "list_*"'),
      expect.stringMatching(/no-approval names "wip".*Did you mean "wipe"/),
    ]);
  });

  it("names the default store's file without making it, and allows that code may bring its own auth", async () => {
    const config = { endpoint: { port: 0, host: "0.0.0.0" } };
    const directory = folder({ "agent.json": card, "config.yaml": config, "src/main.ts": "", "package.json": {} });
    const { code, stdout } = await inProcess(["doctor", directory]);
    expect(stdout).toMatch(/warn +server: Unless the code gives an authenticate hook.*ok +store: .*Test Agent\.db/s);
    expect([code, existsSync(`${directory}/data`)]).toEqual([0, false]);
  });

  it("calls each fallback, and names the one that fails", async () => {
    const { findings } = await examine(({ config, down }) => {
      config.model = { ...config.model, fallbacks: [{ provider: "ollama", name: "spare", "base-url": down }] };
    });
    expect(findings.filter(({ status }) => status === "fail")).toEqual([
      { check: "model", status: "fail", message: expect.stringMatching(/fallback spare failed.*could not be reached/) },
    ]);
  });

  it("only warns of a limit with no value, and of optional dependencies that are down", async () => {
    const { code, findings } = await examine(({ config, down }) => {
      config.limits = { "max-cost": null };
      for (const key of ["mcp-servers", "remote-agents"]) Object.assign(config[key][0], { url: down, required: false });
    });
    const warned = findings.filter(({ status }) => status === "warn").map(({ check }) => check);
    expect([code, warned]).toEqual([0, ["config", 'MCP server "net"', 'remote agent "helper"']]);
  });

  it.for(["sqlite", "postgres"])("leaves a running agent's %s store and waiting task alone", async (type, { skip }) => {
    const url = type === "sqlite" ? `${folder()}/agent.db` : process.env.BRADK_TEST_DATABASE_URL;
    skip(!url, "BRADK_TEST_DATABASE_URL is not set");
    const mcp = await kept(startMockMcpServer({ apply: () => "applied" }));
    const model = await kept(startModelServer([{ toolCalls: [{ name: "apply" }] }, "Done."]));
    const config = {
      model: { name: "openai:scripted", base_url: model.baseUrl },
      persistence: { type, url, ...(type === "postgres" && { schema: `doctor_${Date.now()}` }) },
      "mcp-servers": [{ name: "net", url: mcp.url, "require-approval": true }],
    };
    const client = new TestClient((await serve(config, {})).url);
    const waiting = await client.send("go");
    const directory = folder({
      "agent.json": card,
      "config.yaml": { ...config, endpoint: { port: new URL(client.url).port } },
    });

    const { code, stdout } = await inProcess(["doctor", directory, "--no-model-call"]);
    expect(stdout).toMatch(/warn +server: Port \d+ is in use.*skipped model/s);
    expect(stdout).toMatch(type === "sqlite" ? /warn +store: .*in use by another/ : /ok +store: postgres/);
    expect(code).toBe(0);
    expect(await client.reply(waiting, "yes")).toMatchObject({ state: "completed", text: "Done." });
  });
});
