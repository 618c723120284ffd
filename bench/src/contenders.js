import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createDatabase, POSTGRES_URL } from "./databases.js";
import { freePort, startServer } from "./server-process.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const RNG_AGENT = { script: here("../../apps/rng-agent/dist/main.js"), cwd: here("../../apps/rng-agent") };

/** `paths` and `version` say where and how each speaks A2A. bradk is given only its store, and `checkpoints`. */
export const CONTENDERS = {
  sqlite: { title: "bradk, SQLite", ...RNG_AGENT, store: "sqlite" },
  ...(POSTGRES_URL && { postgres: { title: "bradk, Postgres", ...RNG_AGENT, store: "postgres" } }),
  // In memory and with no conversations, like the others.
  bradk: { title: "bradk, memory", ...RNG_AGENT, store: "memory", checkpoints: false },
  floor: { title: "Floor", script: here("servers/floor.js") },
  "hand-wired": { title: "Hand-wired", script: here("servers/hand-wired.js"), paths: { stream: "/", send: "/whole" } },
  mastra: {
    title: "Mastra",
    script: here("servers/mastra.js"),
    paths: { stream: "/api/a2a/rng", send: "/api/a2a/rng" },
  },
  adk: {
    title: "Google ADK",
    script: here("servers/adk.js"),
    paths: { stream: "/jsonrpc", send: "/jsonrpc" },
    version: "0.3",
  },
};

/** Starts a contender against the scripted model at `modelOrigin`. Its files go in `directory`. */
export async function startContender(name, { modelOrigin, directory, nodeFlags }) {
  const { script, cwd = directory, store, checkpoints, paths, version = "1.0" } = CONTENDERS[name];
  const env = {
    MODEL: "openai:scripted",
    BASE_URL: `${modelOrigin}/v1`,
    OPENAI_API_KEY: "sk-scripted-model",
    GOOGLE_GEMINI_BASE_URL: modelOrigin,
    HOST: "127.0.0.1",
    MCP_PORT: await freePort(),
  };
  await using stack = new AsyncDisposableStack();
  if (store) {
    const { persistence } = stack.use(await createDatabase(store, directory));
    env.CONFIG = join(directory, "config.yaml");
    writeFileSync(env.CONFIG, JSON.stringify({ persistence, checkpoints }));
  }
  const server = stack.use(await startServer({ script, cwd, env, nodeFlags, logFile: join(directory, `${name}.log`) }));
  const owned = stack.move();
  return {
    ...server,
    endpoint: (method) => ({ url: server.origin + (paths?.[method] ?? "/"), version }),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
