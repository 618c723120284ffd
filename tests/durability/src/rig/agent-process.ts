import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { AgentSpec } from "./agent-spec.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const BUNDLE = here(`../../dist/agent-${process.pid}.mjs`);
let bundling: Promise<unknown> | undefined;

/** Agents are started by the dozen, and a bundle starts several times as fast as the source. */
function bundle(): Promise<unknown> {
  bundling ??= build({
    entryPoints: [here("agent-main.ts")],
    outfile: BUNDLE,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20",
    conditions: ["@bradk/source"],
    external: ["libsql", "pg-native", "@bradk/mcp-bridge"],
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    logLevel: "error",
  });
  return bundling;
}

/** Call this once no more agents will be started. */
export function removeBundle(): void {
  rmSync(BUNDLE, { force: true });
  bundling = undefined;
}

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
    await bundle();
    const child = fork(BUNDLE, { execArgv: [], env: {}, stdio: ["ignore", "pipe", "pipe", "ipc"] });
    child.send(spec, () => {});
    return new AgentProcess(child);
  }

  /** SIGKILL. Resolves when it is gone. */
  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.exited;
  }
}
