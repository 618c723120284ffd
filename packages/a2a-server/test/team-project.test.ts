import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Agent } from "@bradk/prebuilt";
import { expect, onTestFinished, test } from "vitest";
import { AgentApplication } from "../src/index.js";
import { loadConfig } from "../src/startup.js";
import { listenTeam, readTeam } from "../src/team.js";

const TEAM = `agents:
  triage: { description: Leads., calls: [remedy] }
  remedy: { description: Fixes. }
callers: { engineer: , lead: [lead] }
config:
  model: { name: "ollama:shared" }
  limits: { max-tokens: 100 }
`;
const TOKENS = { TEAM_ENGINEER_TOKEN: "e", TEAM_LEAD_TOKEN: "l", TEAM_TRIAGE_TOKEN: "t" };

function project(files = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bradk-team-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries({ "team.yaml": TEAM, ...files })) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
  return directory;
}

async function settingsOf(name, files, env = TOKENS) {
  const team = await readTeam(project(files));
  const directory = join(team.directory, "agents", name);
  return (await loadConfig({ directory, member: { team, name }, env: { LOG_LEVEL: "silent", ...env } })).settings;
}

test("the entry agent takes every caller, and a worker only its supervisor, as a relay", async () => {
  const load = async () => ({ default: new Agent() });
  const { urls, tokens, close } = await listenTeam(await readTeam(project()), { load, env: { LOG_LEVEL: "silent" } });
  onTestFinished(close);
  const rolesAt = (agent) =>
    Promise.all(
      ["nobody", "engineer", "lead", "triage"].map(async (caller) => {
        const headers = caller in tokens ? { authorization: `Bearer ${tokens[caller]}` } : {};
        const response = await fetch(`${urls[agent]}/bradk/me`, { headers });
        return response.ok ? (await response.json()).roles : response.status;
      }),
    );
  expect(await rolesAt("triage")).toEqual([401, [], ["lead"], 401]);
  expect(await rolesAt("remedy")).toEqual([401, 401, 401, ["relay"]]);
});

test.each([TEAM, "kind: Group"])("a lone agent in agents/NAME is not touched by a team.yaml above it", async (text) => {
  const directory = join(project({ "team.yaml": text, "agents/remedy/config.yaml": "" }), "agents/remedy");
  const { settings } = await loadConfig({ directory, env: { LOG_LEVEL: "silent" } });
  expect([settings.auth, settings.model?.name]).toEqual([undefined, undefined]);
});

test("the team's Postgres schema starts each agent's, and an agent's own is used as it is", async () => {
  const persistence = (schema) => `persistence: { type: postgres, url: "postgres://localhost/db", schema: ${schema} }`;
  const files = {
    "team.yaml": `agents: { log-reader: , remedy: }\ncallers: {}\nconfig: { ${persistence("ops")} }`,
    "agents/remedy/config.yaml": persistence("mine"),
  };
  expect((await settingsOf("log-reader", files)).persistence.schema).toBe("ops_log_reader");
  expect((await settingsOf("remedy", files)).persistence.schema).toBe("mine");
});

test.each([
  ["127.0.0.1", 200, {}, "started"],
  [undefined, 401, {}, "started"],
  [undefined, 200, { BRADK_AUTH: "none" }, "started"],
  [undefined, 200, {}, expect.stringMatching(/net listens beyond loopback .* no token/)],
])("a team's server on %s that answers %i to anyone, with %j", async (host, status, env, outcome) => {
  const server = createServer((_request, response) => response.writeHead(status).end());
  const serve = async () => {
    await once(server.listen(0, host), "listening");
    const close = async () => server.close().closeAllConnections();
    return { url: `http://127.0.0.1:${server.address().port}/mcp`, close };
  };
  const team = await readTeam(project({ "team.yaml": `${TEAM}servers: [net]` }));
  const load = async ({ kind }) => ({ default: kind === "server" ? serve : new Agent() });
  const result = await listenTeam(team, { load, env: { LOG_LEVEL: "silent", ...env } }).then(
    ({ close }) => close().then(() => "started"),
    (error) => error.message,
  );
  expect([result, server.listening]).toEqual([outcome, false]);
});

test("an agent's own config replaces a shared key, and adds to its limits, its callers and its workers", async () => {
  const own = `model: { name: "ollama:own" }
limits: { max_depth: 2 }
auth: { tokens: { pager: p }, roles: { lead: [pager] } }
remote_agents: [{ name: remedy, timeout: 5 }, { name: outside, url: "http://outside.test" }]`;
  const settings = await settingsOf("triage", { "agents/triage/config.yaml": own });
  expect(settings).toMatchObject({
    model: { name: "ollama:own" },
    limits: { maxTokens: 100, maxDepth: 2 },
    auth: { tokens: { pager: "p", engineer: ["e"] }, roles: { lead: ["pager", "lead"] } },
    remoteAgents: [
      { url: "http://localhost:9901", timeout: 5, headers: { authorization: "Bearer t" } },
      { name: "outside" },
    ],
  });
  expect(settings.remoteAgents[1].headers).toEqual({});
});

test("a mounted config moves a worker, which still gets the token, and loosens no guard", async () => {
  const mounted =
    'remote-agents: [{ name: remedy, url: "http://remedy.test" }]\nauth: none\nlimits: { max-tokens: 900 }';
  expect(
    await settingsOf("triage", { "config.yaml": mounted }, { ...TOKENS, CONFIG_PATH: "config.yaml" }),
  ).toMatchObject({
    remoteAgents: [{ url: "http://remedy.test", headers: { authorization: "Bearer t" } }],
    auth: { tokens: { lead: ["l"] } },
    limits: { maxTokens: 100 },
  });
});

test.each([
  [
    { "team.yaml": TEAM.replace("[remedy]", "[remdy]") },
    /team.yaml:2: agents.triage.calls names "remdy".*triage, remedy/,
  ],
  [{ "team.yaml": TEAM.replace("calls", "call") }, /team.yaml:2: agents.triage.call is not a known key/],
  [{ "team.yaml": TEAM.replace("Fixes.", "Fixes., calls: [triage]") }, /leads back to triage/],
  [{ "team.yaml": TEAM.replace("engineer", "remedy") }, /team.yaml:4: callers.remedy uses the name "remedy" again/],
  [{ "team.yaml": TEAM.replace("  remedy:", "  ../x:") }, /team.yaml:3: .* lowercase letters/],
  [{ "team.yaml": TEAM.replace("max-tokens", "max-token") }, /team.yaml:7: .*Did you mean "max-tokens"/],
  [{ "team.yaml": "" }, /agents is missing/],
  [{ "agents/triage/config.yaml": "auth: None" }, /a team's agents check their callers/],
  [{ "agents/triage/config.yaml": "\nlimits: 3" }, /config.yaml:2: limits must be a map/],
])("%j stops the start", async (files, message) => {
  await expect(settingsOf("triage", files)).rejects.toThrow(message);
});

test("a token that is not set stops the start, and the error names the .env that was read", async () => {
  await expect(settingsOf("remedy", { ".env": "TEAM_LEAD_TOKEN=l" }, {})).rejects.toThrow(
    /remedy needs TEAM_TRIAGE_TOKEN, which is not set.*\nVariables were read from the environment and from .*team-\w+.\.env\.$/,
  );
});

test.each([
  ['instructions: "${UNSET}"', /UNSET}, which is not set/],
  ['model: { name: "openai:gpt" }', /Set OPENAI_API_KEY/],
])("for a lone agent with %s, the error says that there was no .env", async (config, problem) => {
  const directory = project({ "lone/config.yaml": config });
  const options = { directory: join(directory, "lone"), card: { name: "Lone", description: "" }, env: {} };
  const error = await new AgentApplication({ ...options, graph: new Agent() })
    .listen({ port: 0 })
    .catch((error) => error);
  expect(error.message).toMatch(problem);
  expect(error.message).toContain(`There is no ${join(directory, "lone/.env")}.`);
});
