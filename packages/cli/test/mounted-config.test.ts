// An image's config under a mounted one. The interop suite starts the image's own command on one.
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentConfig } from "@bradk/core";
import { mcpConnector } from "@bradk/mcp-bridge";
import { startMockMcpServer, startModelServer } from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { noCodeAgent } from "../src/serve/serve-command.js";
import { as, auth, callsTool, net, TOOLS } from "./fixtures/guarded-image.js";
import { card, folder, kept } from "./rig.js";

const mounted = (image, mount) => folder({ "config.image.yaml": image, "config.yaml": mount });

/** The config that an image starts on, and the warnings that it gives. */
async function load(image, mount, env = {}) {
  const warnings = [];
  const logger = { debug() {}, info() {}, error() {}, warn: (_fields, message) => warnings.push(message) };
  const options = { directory: mounted(image, mount), env, logger, connectors: [mcpConnector], connect: false };
  const config = await kept(AgentConfig.load(options));
  return { config, settings: config.settings, warnings: warnings.join("\n") };
}

describe("a mounted MCP server", () => {
  const docs = { name: "docs", url: "http://localhost:8001/mcp" };
  const whole = { name: "net", url: "http://localhost:8000/mcp", "require-approval": true, "no-approval": ["read"] };

  it.each([
    ["with the same name", [net], [{ name: "net-tools" }], "apply? read"],
    ["with another name", [net], [{ name: "other" }], "apply? read"],
    ["that names other tools", [net], [{ name: "net-tools", tools: ["*"], "require-approval": false }], "apply? read"],
    ["with no-approval", [net], [{ name: "other", "no-approval": ["*"] }], "apply? read"],
    ["listed twice", [whole], [{ name: "net" }, { name: "Net" }], "apply? read wipe?"],
    ["under an unguarded server's name", [whole, docs], [{ name: "docs" }], "apply? read wipe?"],
    ["under both names", [whole, docs], [{ name: "net" }, { name: "docs" }], "apply? read wipe?"],
    ["with guards of its own", [net], [{ name: "net-tools", tools: ["read"], "require-approval": true }], "read?"],
    ["that may be a disabled one", [{ ...net, disabled: true }], [{ name: "other" }], "apply? read"],
    ["in an image that has none", [], [{ name: "new", "require-approval": ["wipe"] }], "apply read wipe?"],
  ])("%s is guarded", async (_title, own, entries, expected) => {
    const { url } = await kept(startMockMcpServer(TOOLS));
    const mount = { "mcp-servers": entries.map((entry) => ({ ...entry, url })) };
    const { config } = await load({ "mcp-servers": own }, mount);
    expect(config.listMcpServers()).toHaveLength(entries.length);
    for (const { assignedName } of config.listMcpServers()) {
      const offered = (await config.describeTools(assignedName)).tools.filter(({ offered }) => offered);
      expect(offered.map(({ name, needsApproval }) => name + (needsApproval ? "?" : "")).join(" ")).toBe(expected);
    }
  });

  it("beside a guarded one keeps its own rules, and asks only for the tools that the other names", async () => {
    const { url } = await kept(startMockMcpServer(TOOLS));
    const entries = [
      { name: "docs", url },
      { name: "net-tools", url: `${url}?alias` },
    ];
    const { config } = await load({ "mcp-servers": [net, docs] }, { "mcp-servers": entries });
    const { tools } = await config.describeTools("docs");
    expect(tools.map(({ offered, needsApproval }) => [offered, needsApproval])).toEqual([
      [true, true],
      [true, false],
      [true, false],
    ]);
  });

  it.each(["net-tools", "other"])("named %s cannot choose who approves, or allow an edit", async (name) => {
    const [mcp, model] = await Promise.all([kept(startMockMcpServer(TOOLS)), kept(startModelServer(callsTool))]);
    const entry = { name, url: mcp.url, "require-approval": ["apply"], approval: { by: "anyone", editable: true } };
    const directory = mounted({ auth, "mcp-servers": [net] }, { "mcp-servers": [entry] });
    const env = { ...model.env, LOG_LEVEL: "silent" };
    const { url } = await kept(new AgentApplication({ graph: noCodeAgent, card, directory, env }).listen({ port: 0 }));
    await as(url, "engineer").send("apply");
    const inbox = await fetch(`${url}/bradk/inbox`, { headers: { authorization: "Bearer lead-token" } });
    const [{ question }] = (await inbox.json()).items;
    expect(question.by).toBe("lead");
    expect(JSON.stringify(question)).not.toContain('"editable":true');
  });

  it.each([
    { name: "Docs", url: "http://docs/mcp" },
    { name: "other", url: docs.url },
  ])("%j stays disabled", async (entry) => {
    const off = { ...docs, disabled: true, headers: { "x-key": "${UNSET}" } };
    const { settings, warnings } = await load({ "mcp-servers": [off] }, { "mcp-servers": [entry] });
    expect(settings.mcpServers).toEqual([]);
    expect(warnings).toContain(`cannot turn on "${entry.name}"`);
  });

  it("cannot start a program, and the image's own still start", async () => {
    const files = { name: "files", command: "node", args: ["files.js"] };
    const mount = {
      "mcp-servers": [
        { ...files, args: ["other.js"] },
        { name: "extra", command: "node" },
      ],
    };
    const { settings, warnings } = await load({ "mcp-servers": [files, docs] }, mount);
    expect(settings.mcpServers).toMatchObject([files]);
    expect(warnings).toMatch(/cannot start a program.*"files".*"extra".*no address for the MCP server "docs"/s);
  });
});

it("credentials go only to the entries that the image gives them to", async () => {
  const tuning = { name: "Tuning", url: "${TUNING_URL}", headers: { authorization: "Bearer ${TOKEN}" } };
  const entries = [
    { name: "tuning", url: "http://tuning:9900", protocol: "a2a", required: true, timeout: 60 },
    { name: "other", url: "http://other:9900", "forward-credential": true },
  ];
  const { settings } = await load({ "remote-agents": [tuning] }, { "remote-agents": entries }, { TOKEN: "abc" });
  expect(
    settings.remoteAgents.map(({ name, url, headers, forwardCredential }) => [name, url, headers, forwardCredential]),
  ).toEqual([
    ["Tuning", "http://tuning:9900", { authorization: "Bearer abc" }, false],
    ["other", "http://other:9900", {}, false],
  ]);
  await expect(load({ "remote-agents": [tuning] }, { "remote-agents": entries })).rejects.toThrow(
    /config.image.yaml:\d.*TOKEN/,
  );
  await expect(load({ "remote-agents": [tuning] }, {}, { TOKEN: "abc" })).rejects.toThrow(/TUNING_URL/);
});

it("an entry keeps what the mount leaves out, and each key that is not used is named", async () => {
  const entry = { name: "net", url: "http://net" };
  const own = { ...entry, headers: { authorization: "Bearer abc", "X-Site": "a" } };
  const given = { ...entry, headers: { "x-site": "b" }, required: false, timeout: 60 };
  const { settings, warnings } = await load(
    { "remote-agents": [{ ...own, protocol: "mcp" }], "mcp-servers": [{ ...own, name: "tools" }] },
    { "remote-agents": [given], "mcp-servers": [{ ...given, name: "tools", timeout: 5 }] },
  );
  for (const { headers } of [...settings.remoteAgents, ...settings.mcpServers])
    expect(headers).toEqual({ authorization: "Bearer abc", "x-site": "b" });
  expect(settings.remoteAgents[0].protocol).toBe("mcp");
  expect(warnings.match(/\w+ of "\w+"/g)).toEqual(['required of "net"', 'required of "tools"', 'timeout of "tools"']);
});

it("neither options nor a fallback lifts max-output-tokens", async () => {
  const options = { max_tokens: 9999 };
  const { settings, warnings } = await load(
    { model: { name: "openai:a", "max-output-tokens": 100 } },
    { model: { options, fallbacks: [{ name: "b", options }] } },
  );
  const fallbacks = [{ name: "b", maxOutputTokens: 100 }];
  expect(settings.model).toEqual({ name: "openai:a", maxOutputTokens: 100, fallbacks });
  expect(warnings).toMatch(/cannot change a model's options/);
});

it.each([{ provider: "${P}", name: "a" }, { name: "${M}" }])(
  "the key of %j goes to no mounted provider",
  async (own) => {
    const model = { provider: "anthropic", name: "b" };
    const { settings, warnings } = await load(
      { model: { ...own, "api-key": "abc", "base-url": "http://a" } },
      { model },
    );
    expect(settings.model).toEqual(model);
    expect(warnings).toMatch(/variable that is not set/);
  },
);

it("a mount neither replaces the image's tls nor leaves it unused", async () => {
  const image = { "mcp-servers": [{ name: "net", url: "${NET_URL}", tls: { ca: "/ca.pem" } }] };
  const at = (entry) => load(image, { "mcp-servers": [{ name: "net", ...entry }] });
  const { settings } = await at({ url: "https://net/mcp", tls: { ca: "/other.pem" } });
  expect(settings.mcpServers[0].tls).toEqual({ ca: "/ca.pem" });
  await expect(at({ url: "http://net/mcp" })).rejects.toThrow(/tls for "net".*https/);
});

it("a mounted limit holds only if it is stricter", async () => {
  const { settings, warnings } = await load(
    { limits: { "max-tokens": 100, "task-timeout": 3600, "per-caller": { "max-cost": 5 } } },
    { limits: { "max-tokens": 200, "max-depth": 99, "max-cost": 1, "per-caller": { "max-cost": 4, period: 1 } } },
  );
  const perCaller = { maxCost: 4, period: 86_400 };
  expect(settings.limits).toMatchObject({ maxTokens: 100, taskTimeout: 3600, maxDepth: 8, maxCost: 1, perCaller });
  expect(warnings).toMatch(/limits.max-tokens.*limits.max-depth.*limits.per-caller.period/s);
});

it("every other key stays the image's, with a warning for each", async () => {
  const mount = {
    auth: { tokens: { other: "other-token" }, roles: { lead: ["other"] } },
    persistence: { type: "memory" },
    instructions: "Other words.",
    "allowed-origins": ["*"],
    push: { "allow-private": true },
    history: { content: true },
    prices: { m: { input: 0, output: 0 } },
  };
  const { settings, warnings } = await load({ auth }, mount);
  expect(settings).toEqual(AgentConfig.from({ auth }, { env: {} }).settings);
  expect([...warnings.matchAll(/cannot change ([\w-]+)/g)].map(([, key]) => key)).toEqual(Object.keys(mount));
});

it("a mount cannot open an agent that has no auth, and can close one that is open", async () => {
  expect((await load({}, { auth: "none" })).settings.openOnPurpose).toBeUndefined();
  expect((await load({}, { auth }, { BRADK_AUTH_TOKEN: "abc" })).settings.auth).toEqual({ tokens: { default: "abc" } });
  expect((await load({ auth: "none" }, { auth })).settings.auth).toEqual(auth);
});

it("the image's key and tuning stay with the image's provider", async () => {
  const model = { provider: "openai", name: "${MODEL_NAME}", "api-key": "abc", "max-output-tokens": 50 };
  const same = await load({ model }, { model: { provider: "openai", name: "b", max_output_tokens: 900 } });
  expect(same.settings.model).toEqual({ provider: "openai", name: "b", apiKey: "abc", maxOutputTokens: 50 });
  const other = await load({ model }, { model: { provider: "ollama", name: "c" } });
  expect(other.settings.model).toEqual({ provider: "ollama", name: "c", maxOutputTokens: 50 });
});

it.each([
  [{ privacy: "names" }, "names"],
  [{}, undefined],
])("traces go to the mounted collector, and show no more than with %j", async (telemetry, privacy) => {
  const output = [{ type: "remote", endpoint: "http://phoenix:6006" }];
  const mount = { telemetry: { output, privacy: "none", "capture-content": true } };
  const { settings } = await load({ telemetry: { ...telemetry, endpoint: "${COLLECTOR}" } }, mount);
  expect(settings.telemetry).toEqual({ output, privacy, headers: {} });
});

it("CONFIG_PATH moves neither the guards nor the data folder", async () => {
  const directory = mounted({ auth }, { auth });
  const env = { CONFIG_PATH: join(folder({ "other.yaml": { auth: "none" } }), "other.yaml") };
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const config = await AgentConfig.load({ directory, env, logger });
  expect([config.settings.auth, config.directory]).toEqual([auth, directory]);
});
