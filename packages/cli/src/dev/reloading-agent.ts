import { relative, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type FSWatcher, watch } from "chokidar";
import { Subprocess } from "../process/subprocess.js";
import type { AgentRelay } from "./agent-relay.js";

const SOURCE = /(\.([cm]?[jt]sx?|json|ya?ml|md|txt)|(^|[\\/])\.env)$/;
/** At the top of the project. An agent that writes there must not restart itself. */
const OUTPUT_FOLDERS = ["dist", "data", "coverage"];
/** An editor's save is often several writes. */
const SETTLE_MS = 100;
/** An agent would wait much longer for its running tasks, which is not what someone who has just saved wants. */
const GRACE_MS = 3000;

/** Runs an agent on loopback in dev mode, and again each time one of its files changes. */
export class ReloadingAgent {
  #running: Subprocess | undefined;
  #watcher: FSWatcher | undefined;
  #timer: NodeJS.Timeout | undefined;
  #restarts: Promise<void> = Promise.resolve();

  constructor(
    private readonly directory: string,
    private readonly command: string[],
    private readonly port: number,
    private readonly relay: AgentRelay,
  ) {}

  async start(): Promise<void> {
    const ignored = (path: string) => {
      const names = relative(this.directory, path).split(sep);
      const hidden = names.some((name) => name === "node_modules" || (name.startsWith(".") && name !== ".env"));
      return hidden || OUTPUT_FOLDERS.includes(names[0] ?? "");
    };
    const watcher = watch(this.directory, { ignored, ignoreInitial: true, ignorePermissionErrors: true });
    this.#watcher = watcher;
    watcher.on("all", (_event, path) => SOURCE.test(path) && this.#reload(relative(this.directory, path)));
    watcher.on("error", (error) => console.error(`Some changes will not reload the agent: ${error}`));
    await new Promise<void>((resolve) => watcher.once("ready", resolve));
    if (!watcher.closed) this.#spawn();
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#watcher?.close();
    await this.#restarts;
    await this.#stop();
  }

  #reload(file: string): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      console.log(`${file} changed. Restarting the agent…`);
      this.#restarts = this.#restarts.then(async () => {
        await this.#stop();
        if (!this.#watcher?.closed) this.#spawn();
      });
    }, SETTLE_MS);
  }

  #spawn(): void {
    const env = { ...process.env, BRADK_DEV: "1", HOST: "localhost", URL: "http://localhost", PORT: `${this.port}` };
    const child = new Subprocess(process.execPath, this.command, {
      cwd: this.directory,
      env,
      stdio: ["ignore", "inherit", "pipe"],
      onOutput: (text) => process.stderr.write(text),
    });
    this.#running = child;
    this.relay.starting();
    void child.closed.then(() => {
      if (this.#running !== child) return;
      const ending = `The agent has stopped (${child.ending}). It starts again when you save a file.`;
      console.error(ending);
      this.relay.stopped(`${stripVTControlCharacters(child.output).trim()}\n\n${ending}`.trim());
    });
  }

  async #stop(): Promise<void> {
    const child = this.#running;
    this.#running = undefined;
    await child?.stop(GRACE_MS);
  }
}
