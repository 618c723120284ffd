import { relative, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { watch } from "chokidar";
import { Subprocess } from "../process/subprocess.js";
import type { AgentRelay } from "./agent-relay.js";

const SOURCE = /(\.([cm]?[jt]sx?|json|ya?ml|md|txt)|(^|[\\/])\.env)$/;
/** At the top of the project. An agent that writes there must not restart itself. */
const OUTPUT_FOLDERS = ["dist", "data", "coverage"];
/** An editor's save is often several writes. */
const SETTLE_MS = 100;
/** An agent would wait much longer for its running tasks, which is not what someone who has just saved wants. */
const GRACE_MS = 3000;

/** Runs an agent on loopback in dev mode, and again each time one of its files changes. Returns what stops it. */
export async function runReloading(directory: string, command: string[], port: number, relay: AgentRelay) {
  let running: Subprocess | undefined;
  let settling: NodeJS.Timeout | undefined;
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
      if (!watcher.closed) start();
    });
  }

  const ignored = (path: string) => {
    const names = relative(directory, path).split(sep);
    const hidden = names.some((name) => name === "node_modules" || (name.startsWith(".") && name !== ".env"));
    return hidden || OUTPUT_FOLDERS.includes(names[0] ?? "");
  };
  const watcher = watch(directory, { ignored, ignoreInitial: true, ignorePermissionErrors: true });
  watcher.on("error", (error) => console.error(`Some changes will not reload the agent: ${error}`));
  await new Promise<void>((resolve) => watcher.once("ready", resolve));
  watcher.on("all", (_event, path) => {
    if (!SOURCE.test(path)) return;
    clearTimeout(settling);
    settling = setTimeout(restart, SETTLE_MS, relative(directory, path));
  });
  start();

  return async () => {
    clearTimeout(settling);
    await watcher.close();
    await restarts;
    await stop();
  };
}
