import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { build } from "rolldown";
import { afterAll, beforeAll, expect, test } from "vitest";
import config from "../rolldown.config.js";
import { APP, startApp } from "./app-process.js";

let dir = "";

/** Bundles the packages' source, so that no build need come first. `missing` stands for a package not installed. */
async function bundle(name, missing = "") {
  await build({
    ...config,
    cwd: APP,
    resolve: { conditionNames: ["@bradk/source", "node", "default"] },
    external: [...config.external, missing],
    output: { ...config.output, dir: join(dir, name) },
  });
}

beforeAll(async () => {
  // Inside the app, where the bundle finds libsql.
  const cache = join(APP, "node_modules/.cache");
  await mkdir(cache, { recursive: true });
  dir = await mkdtemp(join(cache, "bundle-"));
  await bundle("whole");
}, 120_000);

afterAll(() => rm(dir, { recursive: true }));

const start = (env, files, name = "whole") => startApp([join(dir, name, "main.js")], env, files);
const clientOf = ({ output }) => new TestClient(output.match(/curl -N '(\S+)'/)[1]);
const DRAW = { toolCalls: [{ name: "random_number_generator", args: { min_value: 7, max_value: 7 } }] };

test.for(["openai", "anthropic", "ollama", "deepseek", "google"])("the bundle draws with %s", async (provider) => {
  await using model = await startModelServer(({ messages }) =>
    messages.at(-1).role === "tool" ? `Drawn: ${messages.at(-1).text}` : DRAW,
  );
  const app = await start({ ...model.env, MODEL_PROVIDER: provider });
  expect(await clientOf(app).send("Seven, please")).toMatchObject({ state: "completed", text: "Drawn: [7]" });
});

test("the bundle remembers in SQLite across a restart, reaches an MCP server, and traces", async () => {
  await using model = await startModelServer(["First.", "Second."]);
  await using mcp = await startMockMcpServer({ echo: () => "echo" });
  const settings = {
    persistence: { type: "sqlite", url: join(dir, "agent.db") },
    "mcp-servers": [{ name: "mock", url: mcp.url }],
    telemetry: { output: [{ type: "console" }] },
  };
  const files = { "config.yaml": JSON.stringify(settings) };
  const first = await start(model.env, files);
  const { contextId } = await clientOf(first).send("One");
  first.child.kill("SIGTERM");
  expect(await first.exited).toBe(0);
  expect(first.outputSoFar()).toContain("gen_ai.");

  await clientOf(await start(model.env, files)).send("Two", { contextId });
  expect(model.requests[1].messages.slice(1).map(({ text }) => text)).toEqual(["One", "First.", "Two"]);
});

test.runIf(process.env.BRADK_TEST_DATABASE_URL)("the bundle runs a task on Postgres", async () => {
  const persistence = { type: "postgres", url: process.env.BRADK_TEST_DATABASE_URL, schema: `bundle_${Date.now()}` };
  const app = await start({}, { "config.yaml": JSON.stringify({ persistence }) });
  expect((await clientOf(app).send("Roll two dice")).state).toBe("completed");
});

test("a bundle made without a package says how to install it", async () => {
  await bundle("partial", "@bradk/store-postgres");
  const files = { "config.yaml": "persistence: { type: postgres, url: 'postgres://127.0.0.1:1/unused' }" };
  const { output, exited } = await start({}, files, "partial");
  expect(output).toMatch(/Run: (npm install|pnpm add) @bradk\/store-postgres/);
  expect(await exited).toBe(1);
}, 120_000);
