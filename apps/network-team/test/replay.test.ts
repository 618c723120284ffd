import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { readTeam } from "@bradk/a2a-server/team";
import { startModelServer, TestClient, withCassette } from "@bradk/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startTeam } from "../src/index.js";
import { serveNetwork } from "../src/network/server.js";

const API_KEY = "sk-never-in-a-cassette";
const TOKENS = Object.fromEntries(
  ["ENGINEER", "LEAD", "OPS", "SUPERVISOR"].map((name) => [`${name}_TOKEN`, `token-of-${name}`]),
);
const call = (name, args) => ({ toolCalls: [{ name, args }] });
const SCRIPT = [
  "cell-2 is slow.",
  call("call_tuning_agent", { query: "Fix cell-2" }),
  call("read_kpis", { cell: "cell-2" }),
  call("apply_change", { cell: "cell-2", setting: "tilt", value: 6 }),
  "I set the tilt to 6.",
  call("call_monitoring_agent", { query: "Check cell-2" }),
  "None is slow.",
  "cell-2 is healthy again.",
];

const team = await readTeam(join(import.meta.dirname, ".."));

let folder;
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "team-replay-"));
});
afterAll(() => rm(folder, { recursive: true }));

/** Starts the named agents, the supervisor last, and takes a request through its approval. */
async function converse(names, settings, request = "Fix the slow cell-2") {
  const BRADK_DATA_DIR = await mkdtemp(join(folder, "data-"));
  const env = { PORT: "0", LOG_LEVEL: "silent", BRADK_DATA_DIR, CHECK_AFTER: "0", ...TOKENS, ...settings };
  const agents = [];
  try {
    for (const name of names) {
      const directory = join(import.meta.dirname, "../agents", name);
      const { default: graph } = await import(`../agents/${name}/agent.ts`);
      agents.unshift(await new AgentApplication({ graph, directory, env, member: { team, name } }).listen());
      env[`${name.toUpperCase()}_URL`] = agents[0].url;
    }
    const as = (token) => new TestClient(agents[0].url, { token });
    const waiting = await as(TOKENS.ENGINEER_TOKEN).send(request);
    const expiresAt = Date.parse(waiting.raw.task.status.message.metadata?.interrupt?.expires_at);
    expect(expiresAt).toBeGreaterThan(Date.now() + 3_600_000);
    const { text, metadata } = await as(TOKENS.LEAD_TOKEN).reply(waiting, "yes");
    return { question: waiting.question.text, text, tokens: metadata.usage_total.total_tokens };
  } finally {
    for (const agent of agents) await agent.close();
  }
}

test("a conversation with an approval replays with the model and the MCP server gone", {
  timeout: 180_000,
}, async () => {
  const [model, network] = [await startModelServer(SCRIPT), await serveNetwork({ PORT: "0" })];
  const file = join(folder, "team.yaml");
  const run = (record, request?) =>
    withCassette(
      file,
      async (cassette) => {
        const BASE_URL = await cassette.proxy("model", model.baseUrl);
        const NETWORK_URL = await cassette.proxy("network", network.url);
        const env = { ...model.env, OPENAI_API_KEY: record ? API_KEY : "none", BASE_URL, NETWORK_URL };
        return converse(["monitoring", "tuning", "supervisor"], env, request);
      },
      { record },
    );

  const recorded = await run(true).finally(() => Promise.all([model.close(), network.close()]));
  expect(recorded).toEqual({
    question: expect.stringContaining("Approve apply_change"),
    text: "cell-2 is healthy again.",
    tokens: model.usage.totalTokens,
  });
  expect(await readFile(file, "utf8")).not.toContain(API_KEY);
  expect(await run(false)).toEqual(recorded);
  await expect(run(false, "Repair cell-2")).rejects.toThrow(
    /^- +The user's request: Fix the slow cell-2\n\+ +The user's request: Repair cell-2$/m,
  );
});

test("the supervisor replays alone, a year after its workers were recorded", { timeout: 180_000 }, async () => {
  const workers = await startTeam(TOKENS);
  const file = join(folder, "workers.yaml");
  const run = (record) =>
    withCassette(
      file,
      async (cassette) => {
        const MONITORING_URL = await cassette.proxy("monitoring", workers.urls.monitoring);
        const TUNING_URL = await cassette.proxy("tuning", workers.urls.tuning);
        return converse(["supervisor"], { MONITORING_URL, TUNING_URL });
      },
      { record },
    );

  const recorded = await run(true).finally(workers.close);
  expect(recorded.text).toContain("I changed the tilt of cell-2");
  const aged = (await readFile(file, "utf8")).replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) =>
    new Date(Date.parse(time) - 365 * 86_400_000).toISOString(),
  );
  await writeFile(file, aged);
  expect(await run(false)).toEqual(recorded);
});
