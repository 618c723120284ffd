import { stripVTControlCharacters } from "node:util";
import { Subprocess } from "../process/subprocess.js";
import type { AgentRelay } from "./agent-relay.js";
import { GRACE_MS, watchSources } from "./watch-sources.js";

/** Runs an agent on loopback in dev mode, and again each time one of its files changes. Returns what stops it. */
export async function runReloading(directory: string, command: string[], port: number, relay: AgentRelay) {
  let running: Subprocess | undefined;
  let closed = false;
  let restarts = Promise.resolve();

  function start(): void {
    const child = new Subprocess(process.execPath, command, {
      cwd: directory,
      env: { ...process.env, BRADK_DEV: "1", HOST: "localhost", URL: "http://localhost", PORT: `${port}` },
      stdio: ["ignore", "inherit", "pipe"],
      onOutput: (text) => process.stderr.write(text),
    });
    running = child;
    relay.starting();
    void child.closed.then(() => {
      if (running !== child) return;
      const ending = `The agent has stopped (${child.ending}). It starts again when you save a file.`;
      console.error(ending);
      relay.stopped(`${stripVTControlCharacters(child.output).trim()}\n\n${ending}`.trim());
    });
  }

  async function stop(): Promise<void> {
    const child = running;
    running = undefined;
    await child?.stop(GRACE_MS);
  }

  function restart(file: string): void {
    console.log(`${file} changed. Restarting the agent…`);
    restarts = restarts.then(async () => {
      relay.restarting();
      await stop();
      if (!closed) start();
    });
  }

  const unwatch = await watchSources(directory, restart);
  start();

  return async () => {
    closed = true;
    await unwatch();
    await restarts;
    await stop();
  };
}
