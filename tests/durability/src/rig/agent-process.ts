import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { bundled } from "../../../../vitest.bundled.js";
import type { AgentSpec } from "./agent-spec.js";

const MAIN = fileURLToPath(new URL("agent-main.ts", import.meta.url));

/** A replica in a process of its own. */
export class AgentProcess {
  /** Its address; rejects with its output if it exits first. */
  readonly ready: Promise<string>;
  /** The exit code, or the signal. */
  readonly exited: Promise<number | string>;
  /** The end of what it has printed. */
  output = "";

  private constructor(readonly child: ChildProcess) {
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on("data", (chunk) => {
        this.output = (this.output + chunk).slice(-100_000);
      });
    }
    this.exited = once(child, "close").then(([code, signal]) => code ?? signal);
    const failed = this.exited.then((end) => Promise.reject(new Error(`The agent ended with ${end}: ${this.output}`)));
    this.ready = Promise.race([once(child, "message").then(([url]) => url), failed]);
    this.ready.catch(() => {});
  }

  static async start(spec: AgentSpec): Promise<AgentProcess> {
    const child = fork(await bundled(MAIN), { execArgv: [], env: {}, stdio: ["ignore", "pipe", "pipe", "ipc"] });
    child.send(spec, () => {});
    return new AgentProcess(child);
  }

  /** SIGKILL. Resolves when it is gone. */
  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.exited;
  }
}
