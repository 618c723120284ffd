import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { tool } from "@langchain/core/tools";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { AgentConfig } from "../src/index.js";
import { importOptional } from "../src/runtime.js";
import { oneNode } from "./rig.js";

function recordingLogger() {
  const warnings = [];
  const logger = {
    debug() {},
    info() {},
    error() {},
    warn: (_fields, message) => warnings.push(message),
    child: () => logger,
  };
  return { logger, warnings };
}

async function load(text, env = {}) {
  const directory = await mkdtemp(join(tmpdir(), "bradk-config-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  if (text !== undefined) await writeFile(join(directory, "config.yaml"), text);
  const { logger, warnings } = recordingLogger();
  const config = await AgentConfig.load({ directory, env, logger, connect: false });
  return { config, settings: config.settings, warnings };
}

const clean = `checkpoints: true
endpoint:
  port: 9901
remote-agents:
  - name: My Helper é
    url: http://helper:9900
    protocol: a2a
mcp-servers:
  - name: files
    command: node
    args: [server.js, "1.10"]
    require-approval: true
`;

describe("a config as people write it gives the clean result", () => {
  test.each([
    ["a byte order mark", `\uFEFF${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
    ["UTF-16 big-endian", Buffer.from(`\uFEFF${clean}`, "utf16le").swap16()],
    ["UTF-16 with no byte order mark", Buffer.from(clean, "utf16le")],
    ["UTF-16 big-endian with no byte order mark", Buffer.from(clean, "utf16le").swap16()],
    ["snake_case", clean.replace("remote-agents", "remote_agents").replace("require-approval", "require_approval")],
    ["a protocol in capitals", clean.replace("a2a", "A2A")],
    ["a port and booleans in quotes", clean.replace("9901", '"9901"').replaceAll("true", "'True'")],
    ["yes for true", clean.replaceAll("true", "yes")],
    ["a number among the arguments", clean.replace('"1.10"', "1.10")],
    ["null lists", `${clean}limits:\nallowed-origins:\n`],
    ["empty values", `${clean}    cwd: ""\n    required: \${UNSET:-}\nagent-card: ''\n`],
    ["a disabled server whose variable is not set", `${clean}  - {name: off, url: "\${UNSET}", disabled: true}\n`],
    ["variables", clean.replace("9901", "${AGENT_PORT}").replace("helper:", "${HELPER:-helper}:")],
    [
      "mcpServers as an editor's map",
      `${clean.split("mcp-servers")[0]}mcpServers: {"files": {"command": "node", "args": ["server.js", "1.10"], "requireApproval": true}, "off": {"command": "x", "disabled": true}}`,
    ],
  ])("with %s", async (_name, text) => {
    const { settings, warnings } = await load(text, { AGENT_PORT: "9901" });
    expect(settings).toEqual((await load(clean)).settings);
    expect(settings.mcpServers).toMatchObject([{ args: ["server.js", "1.10"], requireApproval: true }]);
    expect(warnings).toEqual([]);
  });

  test.each([[""], ["# nothing\n"], ["remote-agents:\n"], [undefined]])("and %j gives the defaults", async (text) => {
    expect((await load(text)).settings).toMatchObject({
      checkpoints: false,
      remoteAgents: [],
      limits: { taskTimeout: 900 },
    });
  });
});

test.each([
  ["mcp-servers:\n\n  - name: a\n", "config.yaml:3: mcp-servers[0].url is missing. Give a url or a command."],
  ["endpoint:\n  port: many\n", "config.yaml:2: endpoint.port must be a number."],
  ["remote_agents:\n  - {name: a, url: helper}\n", "config.yaml:2: remote_agents[0].url must be an http or https URL"],
  [
    "remote-agents:\n  - {name: a, url: 'http://a'}\n  - {name: a, url: 'http://b'}\n",
    "config.yaml:3: remote-agents[1].name is used twice",
  ],
  [
    "mcp-servers:\n  - name: a\n    command: b\n    require-aproval: true\n",
    'config.yaml:4: mcp-servers[0].require-aproval is not a known key. Did you mean "require-approval"?',
  ],
  [
    "mcp-servers:\n  - name: a\n    command: b\n    require-approval: apply\n",
    "must be true, false or a list of tool names",
  ],
  ["auth:\n  token: {a: b}\n", 'auth.token is not a known key. Did you mean "tokens"?'],
  ["auth:\n  # tokens: {a: b}\n", "config.yaml:1: auth is empty"],
  ['auth:\n  tokens: {a: "${UNSET}"}\n', "config.yaml:2: auth.tokens.a uses ${UNSET}, which is not set"],
  ["auth:\n  tokens: {a: ${TOKEN}}\n", "config.yaml:2: this is not valid YAML"],
  ["persistence: {type: postgres}\n", "persistence.url is missing"],
  ["persistence: {type: mysql}\n", "must be one of: memory, sqlite, postgres"],
  ["limits: {max-tokens: 1, max_tokens: 2}\n", "is given twice"],
  ["limits:\n\tmax-tokens: 1\n", "config.yaml:2: this is not valid YAML (Tabs are not allowed"],
  ["```yaml\ncheckpoints: true\n```\n", "starts with a Markdown fence"],
  ["limits:\n\u00a0\u00a0max-tokens: 1\n", "config.yaml:2: this line has a no-break space"],
  ["- a\n", "the file must be a map"],
  ["auth:\n  tokens:\n    a: ${TOKEN:?required}\n", "config.yaml:3: auth.tokens.a has a ${ that is neither"],
  ["auth:\n  tokens:\n    a: ${input:token}\n", "Set the variable TOKEN instead"],
  ["auth:\n  tokens:\n    a: ${TOKEN\n", "has a ${ that is neither"],
  ["auth:\n  tokens:\n    a: ${TOKEN:-${OTHER}}\n", "has a ${ that is neither"],
  ["auth:\n  tokens:\n    a: $TOKEN\n", "config.yaml:3: auth.tokens.a looks like a variable's name"],
  ["auth:\n  tokens:\n    a: !ENV TOKEN\n", "config.yaml:3: a value here starts with a ! tag"],
  ["auth:\n  tokens:\n    a: *secret\n", "(Unresolved alias (the anchor must be set before the alias))."],
  ["mcp-servers:\n  - {name: a, disabled: true}\n  - {name: b}\n", "config.yaml:3: mcp-servers[1].url is missing"],
  ["mcp-servers:\n  - {name: a, command: b, require-approval: '${UNSET:-}'}\n", "must be true, false or a list"],
  [Buffer.from("instructions: caf\xe9", "latin1"), "is not valid UTF-8"],
])("%j is refused with its cause", async (text, message) => {
  await expect(load(text)).rejects.toMatchObject({ code: "invalid_config", message: expect.stringContaining(message) });
});

test("a limit with no value is a warning", async () => {
  expect((await load("limits:\n  max-cost:\n")).warnings).toEqual([
    expect.stringContaining("limits.max-cost has no value"),
  ]);
});

test("a variable's value stays text, and stays out of an inspected config", async () => {
  const value = 'x"\ncheckpoints: true #${OTHER}';
  const { config, settings } = await load("instructions: ${TEXT} $${KEPT}\n", { TEXT: value });
  expect(settings).toMatchObject({ instructions: `${value} \${KEPT}`, checkpoints: false });
  expect(inspect(config) + JSON.stringify(config)).not.toContain("OTHER");
});

test("a number stays as it was written through an alias and a merge", async () => {
  const { settings } = await load(`mcp-servers:
  - &a { name: a, command: x, args: &args [1.10, 007], env: { ID: 12345678901234567890 } }
  - { name: b, command: x, args: *args }
  - { <<: *a, name: c }
`);
  expect(settings.mcpServers.map(({ args }) => args)).toEqual(Array(3).fill(["1.10", "007"]));
  expect(settings.mcpServers[2].env).toEqual({ ID: "12345678901234567890" });
});

test("instructions may hold no-break spaces, but the key after them may not", async () => {
  const text = "instructions: |\n  Prix:\u00a05\n  \u00a0TTC\n";
  expect((await load(text)).settings.instructions).toBe("Prix:\u00a05\n\u00a0TTC\n");
  await expect(load(`${text}checkpoints:\u00a0true\n`)).rejects.toThrow("config.yaml:4: this line has a no-break");
});

test("persistence implies checkpoints, and a named file must exist", async () => {
  expect((await load("persistence: {type: memory}")).settings.checkpoints).toBe(true);
  await expect(load("", { CONFIG: "other.yaml" })).rejects.toThrow(/other.yaml does not exist/);
});

test("a missing package is named with the command that installs it", async () => {
  const name = "@example/absent";
  await expect(importOptional(name, () => import(name))).rejects.toThrow(
    /@example\/absent is not installed. Run: (npm install|pnpm add) @example\/absent$/,
  );
});

describe("dependencies", () => {
  /** `offers` maps the assigned name of each server that is up to its tools. */
  function connected(offers, servers, limits = {}) {
    const as = (name) => tool(() => name, { name, description: "", schema: z.object({}) });
    const mcpServer = async ({ name }) => {
      if (!offers[name]) throw new Error("connection refused");
      return {
        name: `Official ${name.replace(/\d$/, "")}`,
        listTools: async () => offers[name].map((offered) => ({ name: offered, as })),
        close: async () => {},
      };
    };
    const { logger, warnings } = recordingLogger();
    const entries = servers.map((server) => ({ url: "http://localhost:1/mcp?key=secret", ...server }));
    const config = AgentConfig.from({ mcpServers: entries, limits }, { connectors: [{ mcpServer }], logger });
    onTestFinished(() => config.close());
    return { config, warnings, names: async (which) => (await config.listTools(which)).map(({ name }) => name) };
  }

  test("are known by official and assigned name, and their tools get legal, unique names", async () => {
    const { config, names } = connected({ a: ["read", "files.list", "9lives"], b: ["read", "x".repeat(80)] }, [
      { name: "a" },
      { name: "b" },
    ]);
    await config.connect();
    expect(config.listMcpServers()[0]).toEqual({
      name: "Official a",
      assignedName: "a",
      required: true,
      reached: true,
    });
    expect(await names()).toEqual([
      "a_read",
      "files_list",
      "_9lives",
      "b_read",
      expect.stringMatching(/^x{55}_\w{8}$/),
    ]);
    expect(await names("Official a")).toEqual(await names("a"));
    await expect(names("c")).rejects.toThrow(/named "c". It has: "Official a", "Official b"/);
  });

  test("an assigned name means its own entry, and an official name that two share is an error", async () => {
    const offers = { a: ["first"], "Official a": ["second"], b1: [], b2: [] };
    const { config, names } = connected(
      offers,
      Object.keys(offers).map((name) => ({ name })),
    );
    await config.connect();
    expect(await names("Official a")).toEqual(["second"]);
    await expect(names("Official b")).rejects.toThrow(/are named "Official b".*"b1", "b2"/);
  });

  test("agents that share an official name keep their cards, under their assigned names", async () => {
    const official = { east: "Tuner", west: "Tuner", other: "Monitor" };
    const a2aAgent = async ({ name }) => ({ name: official[name], card: { description: name }, close: async () => {} });
    const remoteAgents = Object.keys(official).map((name) => ({ name, url: `http://${name}.test` }));
    const config = AgentConfig.from({ remoteAgents }, { connectors: [{ a2aAgent }] });
    expect(await config.listAgentCards()).toEqual({
      east: { description: "east" },
      west: { description: "west" },
      Monitor: { description: "other" },
    });
  });

  test("an approval for one server's tool does not pass to another's that has its name after a restart", async () => {
    const servers = ["a", "b"].map((name) => ({ name, required: false, requireApproval: true }));
    let { config } = connected({ a: ["apply"] }, servers);
    const runner = await oneNode(async () => (await config.listTools())[0].invoke({}));
    const say = async (text) => (await runner.run(text, { threadId: "t" })).taskStatus;
    expect(await say("go")).toBe("input-required");
    ({ config } = connected({ b: ["apply"] }, servers));
    expect([await say("yes"), await say("yes")]).toEqual(["input-required", "completed"]);
  });

  test("are all reached at once", async () => {
    const waiting = [];
    // None answers until all three have been asked.
    const meet = async ({ name }) => {
      await new Promise((go) => waiting.push(go) === 3 && waiting.map((each) => each()));
      return { name, card: {}, listTools: async () => [], close: async () => {} };
    };
    const entry = (name) => ({ name, url: "http://localhost:1/" });
    const settings = { mcpServers: [entry("a"), entry("b")], remoteAgents: [entry("c")] };
    const config = AgentConfig.from(settings, { connectors: [{ mcpServer: meet, a2aAgent: meet }] });
    await config.connect();
    expect([...config.listMcpServers(), ...config.listRemoteAgents()].map(({ reached }) => reached)).toEqual([
      true,
      true,
      true,
    ]);
  });

  test("a required one that is down is an error by its official name too, and not an empty list", async () => {
    await expect(connected({}, [{ name: "net" }]).names("Official net")).rejects.toThrow(/"net".*connection refused/);
  });

  test("a required one is waited for, and then named in one line with no secret", async () => {
    const offers = {};
    const late = connected(offers, [{ name: "late" }]).config.connect();
    setTimeout(() => Object.assign(offers, { late: [] }), 100);
    await late;
    await expect(connected({}, [{ name: "net" }], { startupTimeout: 0.2 }).config.connect()).rejects.toThrow(
      'The MCP server "net" (http://localhost:1) is unreachable: connection refused. Gave up after 0.2 s. Start it, or mark it required: false.',
    );
  });

  test("an optional one is a warning, and is used once it appears", async () => {
    const offers = { a: ["read"] };
    const { config, warnings, names } = connected(offers, [{ name: "a" }, { name: "b", required: false }]);
    await config.connect();
    expect(warnings).toEqual([expect.stringContaining('"b"')]);
    expect(await names()).toEqual(["read"]);
    offers.b = ["write"];
    expect(await names()).toEqual(["read", "write"]);
  });

  test("an optional one that appears, and lacks a tool under require-approval, is left out with a warning", async () => {
    const offers = {};
    const { config, warnings, names } = connected(offers, [{ name: "b", required: false, requireApproval: ["aply"] }]);
    await config.connect();
    offers.b = ["apply"];
    expect([await names(), await names()]).toEqual([[], []]);
    expect(warnings.slice(1)).toEqual([expect.stringContaining('Did you mean "apply"?')]);
  });

  test("a misspelt tool under require-approval stops the start", async () => {
    const { config } = connected({ net: ["apply_config"] }, [{ name: "net", requireApproval: ["apply_confg"] }]);
    await expect(config.connect()).rejects.toThrow(/names "apply_confg".*Did you mean "apply_config"/);
  });
});
