import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { TestClient } from "../../../packages/testing/dist/index.js";
import { startServer } from "../server-process.js";

const script = fileURLToPath(new URL("agent.js", import.meta.url));
const IMPORTS = new URL("workspace-imports.js", import.meta.url).href;
/** An agent may go on writing for a moment after it has answered. */
const SETTLE_MS = 100;

/** Starts one of agent.js's graphs on `database`, with any more `config` and `flags` for Node. */
export async function startAgent({ directory, nodeFlags, doubles }, database, graph, { config, flags = [] } = {}) {
  const server = await startServer({
    script,
    cwd: directory,
    env: {
      ...doubles.env,
      GRAPH: graph,
      SETTINGS: JSON.stringify({ persistence: database.persistence, ...config }),
      HOST: "127.0.0.1",
      COUNT_FILE_WRITES: "1",
      // The log is a file too, and would count as bytes written.
      LOG_LEVEL: "error",
    },
    nodeFlags: [...nodeFlags, "--import", IMPORTS, ...flags],
    logFile: join(directory, "growth.log"),
  });
  const totals = async () => {
    const usage = await server.usage();
    return { cpuMs: usage.cpuMs, written: await database.written(usage) };
  };
  return {
    ...server,
    client: new TestClient(server.origin),
    written: async () => (await totals()).written,
    /** The time, the agent's CPU and the bytes written for `work`. */
    async cost(work) {
      await delay(SETTLE_MS);
      const before = await totals();
      const began = performance.now();
      await work();
      const ms = performance.now() - began;
      await delay(SETTLE_MS);
      const after = await totals();
      return { ms, cpuMs: after.cpuMs - before.cpuMs, written: after.written - before.written };
    },
    /** Runs `work`. If the process dies meanwhile, that is the error, and not the cut connection. */
    async surviving(work) {
      try {
        return await work();
      } finally {
        await server.usage();
      }
    },
  };
}

/** Returns the task if it is in `state`, with any `answer`. */
export function expectTask(task, state, answer = task.text) {
  if (task.state === state && task.text === answer) return task;
  const said = JSON.stringify((task.statusText || task.text).slice(0, 300));
  throw new Error(`A task should be ${state} with its own answer, but is ${task.state} with ${said}.`);
}
