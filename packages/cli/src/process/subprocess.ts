import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";

const KEPT_OUTPUT_CHARS = 4000;

interface Options extends SpawnOptions {
  /** With `detached`: only it is asked to end, since it still needs what it started. The rest end when it has. */
  leadsGroup?: boolean;
  onOutput?(text: string): void;
  onLine?(line: string, stream: "stdout" | "stderr"): void;
  /** What it sends, if `stdio` has an "ipc" channel. */
  onMessage?(message: unknown): void;
}

/** A program that a command runs. With `detached`, it has a process group of its own, and is stopped with all of it. */
export class Subprocess {
  /** The end of what it has written to its piped streams, and why it could not start, if so. */
  output = "";
  /** How it ended, such as "exit code 1", once it has. */
  ending: string | undefined;
  /** Resolves, with whether it succeeded, once it has ended and its streams have closed. */
  readonly closed: Promise<boolean>;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #isGroup: boolean;
  readonly #leadsGroup: boolean;

  constructor(command: string, args: string[], options: Options) {
    const child = spawn(command, args, options);
    const keep = (text: string) => {
      options.onOutput?.(text);
      this.output = (this.output + text).slice(-KEPT_OUTPUT_CHARS);
    };
    child.on("error", (error) => keep(`${error.message}\n`));
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", keep);
    const { onLine, onMessage } = options;
    for (const name of ["stdout", "stderr"] as const)
      if (onLine && child[name]) createInterface(child[name]).on("line", (line) => onLine(line, name));
    if (onMessage) child.on("message", onMessage);
    this.#child = child;
    this.#isGroup = options.detached === true;
    this.#leadsGroup = options.leadsGroup === true;
    this.#exited = once(child, "exit").catch(() => {});
    if (this.#leadsGroup) child.on("exit", () => this.#signal("SIGKILL"));
    this.closed = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        this.ending = signal ?? `exit code ${code}`;
        resolve(code === 0);
      });
    });
  }

  /** Runs npm, npx or pnpm. On Windows they are batch files, which only a shell can start. */
  static packageManager(name: string, args: string[], options: SpawnOptions): Subprocess {
    const shell = process.platform === "win32";
    return new Subprocess(name, shell ? args.map((arg) => `"${arg}"`) : args, { ...options, shell });
  }

  /** Asks it to end, and kills it if it has not after `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.#signal("SIGTERM");
    await Promise.race([this.#isGroup ? this.closed : this.#exited, delay(graceMs, undefined, { ref: false })]);
    this.#signal("SIGKILL");
    await this.#exited;
  }

  #signal(name: NodeJS.Signals): void {
    try {
      if (!this.#isGroup || (this.#leadsGroup && name === "SIGTERM")) this.#child.kill(name);
      else if (this.#child.pid && !this.ending) process.kill(-this.#child.pid, name);
    } catch {
      // It ended in the meantime.
    }
  }
}
