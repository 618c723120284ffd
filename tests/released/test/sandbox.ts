import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { format } from "node:util";
import { type ModelScript, type ModelServerOptions, startModelServer } from "@bradk/testing";
import { onTestFinished, vi } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { redirectPorts } from "../src/ports.js";

export const FIXTURES = join(import.meta.dirname, "../fixtures/0.1.0");

/** Where one test runs one program: a temporary working folder, an environment, and only the test's own servers. */
export class Sandbox {
  /** What the program has written to its output. */
  printed = "";
  /** The arguments of each `console.log` of an imported program. */
  readonly logged: unknown[][] = [];
  readonly #program: string;
  readonly #routes = new Map<number, number>();
  readonly #env: Record<string, string> = {};

  /** `program` is a path among the fixtures. Everything is undone when the test ends. */
  constructor(program: string) {
    this.#program = program;
    const before = process.cwd();
    const folder = mkdtempSync(join(tmpdir(), "bradk-released-"));
    process.chdir(folder);
    const restorePorts = redirectPorts({ routes: this.#routes });
    for (const name of Object.keys(process.env))
      if (/^(https?_proxy|PG.+|BRADK_RECORD)$/i.test(name)) vi.stubEnv(name, undefined);
    this.setEnv({ LOG_LEVEL: "warn" });
    onTestFinished(() => {
      restorePorts();
      vi.unstubAllEnvs();
      process.chdir(before);
      rmSync(folder, { recursive: true });
    });
  }

  setEnv(env: Record<string, string>): void {
    Object.assign(this.#env, env);
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  }

  /** Writes an object as JSON, which serves as YAML too. */
  write(file: string, content: object): void {
    writeFileSync(file, JSON.stringify(content));
  }

  /** Sends connections to the fixed loopback `port` to the server at `url`. */
  route(port: number, url: string): void {
    this.#routes.set(port, Number(new URL(url).port));
  }

  /** Closes `server` when the test ends. */
  async keep<Server extends { close(): unknown }>(starting: Promise<Server>): Promise<Server> {
    const server = await starting;
    onTestFinished(async () => void (await server.close()));
    return server;
  }

  /** Starts a model server, and names it in the environment. */
  async model(script: ModelScript, options?: ModelServerOptions) {
    const server = await this.keep(startModelServer(script, options));
    this.setEnv(server.env);
    return server;
  }

  /** Runs `work`, and collects what it prints. */
  async capture<Result>(work: () => Promise<Result>): Promise<Result> {
    const write = vi.spyOn(process.stdout, "write").mockImplementation((text) => {
      this.printed += text;
      return true;
    });
    const log = vi.spyOn(console, "log").mockImplementation((...values) => {
      this.logged.push(values);
      this.printed += `${format(...values)}\n`;
    });
    try {
      return await work();
    } finally {
      write.mockRestore();
      log.mockRestore();
    }
  }

  /** Runs the program afresh in this process, and returns its exports. */
  import() {
    return this.capture(() => import(`${join(FIXTURES, this.#program)}?run=${randomUUID()}`));
  }

  /** Runs the program as a process, which launch.ts must list. Returns the origin of what it serves on the fixed `port`. */
  async start(port = 9900): Promise<string> {
    const launcher = await bundled(join(import.meta.dirname, "launch.ts"));
    const args = [this.#program, JSON.stringify([...this.#routes])];
    const child = fork(launcher, args, { env: this.#env, execArgv: [], silent: true });
    const closed = once(child, "close");
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await closed;
    });
    for (const output of [child.stdout, child.stderr])
      output.setEncoding("utf8").on("data", (text) => {
        this.printed += text;
      });

    const [ports] = await Promise.race([once(child, "message"), closed.then(() => [{}])]);
    if (!ports[port]) throw new Error(`${this.#program} does not serve on port ${port}. It printed:\n${this.printed}`);
    this.#routes.set(ports[port], ports[port]);
    return `http://localhost:${ports[port]}`;
  }
}
