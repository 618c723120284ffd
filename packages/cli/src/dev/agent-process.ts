import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { relative, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type FSWatcher, watch } from "chokidar";
import type { Target } from "./target.js";

const SOURCE = /(\.([cm]?[jt]sx?|json|ya?ml|md|txt)|(^|[\\/])\.env)$/;
/** At the top of the project. An agent that writes there must not restart itself. */
const OUTPUT_FOLDERS = ["dist", "data", "coverage"];
/** An editor's save is often several writes. */
const SETTLE_MS = 100;
/** An agent would wait much longer for its running tasks, which is not what someone who has just saved wants. */
const GRACE_MS = 3000;
const KEPT_OUTPUT_CHARS = 4000;

/** Runs an agent on loopback in dev mode, and again each time one of its files changes. */
export class AgentProcess {
  #running: { child: ChildProcess; exited: Promise<unknown> } | undefined;
  #watcher: FSWatcher | undefined;
  #timer: NodeJS.Timeout | undefined;
  #turn: Promise<void> = Promise.resolve();

  constructor(
    private readonly directory: string,
    private readonly command: string[],
    private readonly port: number,
    private readonly target: Target,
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
    await this.#turn;
    await this.#stop();
  }

  #reload(file: string): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      console.log(`${file} changed. Restarting the agent…`);
      this.#turn = this.#turn.then(async () => {
        await this.#stop();
        if (!this.#watcher?.closed) this.#spawn();
      });
    }, SETTLE_MS);
  }

  #spawn(): void {
    const env = { ...process.env, BRADK_DEV: "1", HOST: "localhost", URL: "http://localhost", PORT: `${this.port}` };
    const child = spawn(process.execPath, this.command, {
      cwd: this.directory,
      env,
      stdio: ["ignore", "inherit", "pipe"],
    });
    this.#running = { child, exited: once(child, "exit").catch(() => {}) };
    this.target.starting();

    let errors = "";
    const remember = (text: string) => {
      process.stderr.write(text);
      errors = (errors + text).slice(-KEPT_OUTPUT_CHARS);
    };
    child.stderr.setEncoding("utf8").on("data", remember);
    child.on("error", (error) => remember(`${error.message}\n`));
    child.on("close", (code, signal) => {
      if (this.#running?.child !== child) return;
      this.#running = undefined;
      const ending = `The agent has stopped (${signal ?? `exit code ${code}`}). It starts again when you save a file.`;
      console.error(ending);
      this.target.stopped(`${stripVTControlCharacters(errors).trim()}\n\n${ending}`.trim());
    });
  }

  async #stop(): Promise<void> {
    if (!this.#running) return;
    const { child, exited } = this.#running;
    this.#running = undefined;
    child.kill();
    const timer = setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
    await exited;
    clearTimeout(timer);
  }
}
