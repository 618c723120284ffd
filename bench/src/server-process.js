import { fork } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { get } from "node:http";
import { createServer } from "node:net";
import { setTimeout as delay } from "node:timers/promises";

const START_LIMIT_MS = 60_000;
const PROBE = new URL("probe.js", import.meta.url).href;

/** Servers get these and not the shell's variables, so that no key, proxy or tracing setting reaches them. */
const BASE_ENV = {
  NODE_ENV: "production",
  DO_NOT_TRACK: "1",
  LANGSMITH_TRACING: "false",
  MASTRA_TELEMETRY_DISABLED: "1",
  OTEL_SDK_DISABLED: "true",
};

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

function answers(url) {
  return new Promise((resolve) => {
    get(url, { agent: false }, (response) => resolve(response.resume())).on("error", () => resolve(false));
  });
}

/** Starts a script on a free `PORT`, with its output in `logFile`, and times it until it answers an HTTP request. */
export async function startServer({ script, cwd, env, logFile, nodeFlags = [] }) {
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const log = openSync(logFile, "w");
  const began = performance.now();
  const child = fork(script, {
    cwd,
    env: { ...BASE_ENV, ...env, PORT: port },
    execArgv: ["--expose-gc", "--import", PROBE, ...nodeFlags],
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  const exited = once(child, "exit");
  const failure = (what) => {
    const output = readFileSync(logFile, "utf8");
    const cause = output.includes("heap out of memory") ? "ran out of memory" : what;
    return new Error(`The process ${cause}.\n${script}:\n${output.slice(-2000)}`);
  };
  while (!(await answers(origin))) {
    if (!child.connected || performance.now() - began > START_LIMIT_MS) {
      child.kill("SIGKILL");
      throw failure("did not start");
    }
    await delay(5);
  }

  const ask = async (request) => {
    // A send to a process that has died fails, and `exited` tells of that.
    child.send(request, () => {});
    const [usage] = await Promise.race([once(child, "message"), exited.then(() => [])]);
    if (!usage) throw failure("ended early");
    return usage;
  };
  return {
    origin,
    pid: child.pid,
    startMs: performance.now() - began,
    usage: () => ask("usage"),
    /** The same, after collecting garbage. */
    heap: () => ask("heap"),
    /** Stops it cleanly, as a deploy would. */
    async stop() {
      child.kill("SIGTERM");
      await exited;
    },
    async [Symbol.asyncDispose]() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}
