import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { AgentLine } from "./agent-line.js";
import type { AgentStatus, Call, Update } from "./page-api.js";

/** The one agent that a playground talks to, which may come and go. */
export class Target {
  #status: AgentStatus = { state: "starting", revision: Date.now() };
  #line: AgentLine | undefined;
  #attempt: Promise<AgentLine> | undefined;
  /** Known only for an agent that `bradk dev` runs itself. */
  #process: "running" | "stopped" | undefined;

  constructor(
    private readonly url: string,
    private readonly headers: Record<string, string> = {},
  ) {}

  /** Its process is about to start, so a refused connection only means that it is not ready yet. */
  starting(): void {
    this.#process = "running";
    this.#forget("starting");
  }

  /** Its process has ended. Whatever answers on its port now is something else. */
  stopped(problem: string): void {
    this.#process = "stopped";
    this.#forget("down", problem);
  }

  /** What is known now. Unless the agent is ready, asking also starts a fresh attempt to reach it. */
  status(): AgentStatus {
    this.#connect().catch(() => {}); // the next status reports it
    return this.#status;
  }

  async *call(call: Call, signal: AbortSignal): AsyncGenerator<Update> {
    const line = await this.#connect();
    try {
      yield* line.call(call, signal);
    } catch (cause) {
      // fetch reports a connection that failed or broke as a TypeError with a cause.
      if (signal.aborted || !(cause instanceof TypeError && cause.cause)) throw cause;
      if (this.#line === line) this.#forget("starting");
      throw new BradkError(
        "dependency_unreachable",
        `The connection to the agent was lost (${messageOf(cause.cause)}).`,
      );
    }
  }

  #forget(state: AgentStatus["state"], problem?: string): void {
    this.#line = this.#attempt = undefined;
    this.#status = { ...this.#status, state, problem };
  }

  async #connect(): Promise<AgentLine> {
    if (this.#process === "stopped") throw new BradkError("dependency_unreachable", "The agent is not running.");
    if (this.#line) return this.#line;
    this.#attempt ??= AgentLine.open(this.url, this.headers);
    const attempt = this.#attempt;
    try {
      const line = await attempt;
      if (this.#attempt !== attempt) return line;
      this.#attempt = undefined;
      this.#line = line;
      this.#status = { state: "ready", revision: this.#status.revision + 1, agent: line.info };
      return line;
    } catch (error) {
      const notYet = this.#process === "running" && BradkError.is(error, "dependency_unreachable");
      if (this.#attempt === attempt) this.#forget(notYet ? "starting" : "down", notYet ? undefined : messageOf(error));
      throw error;
    }
  }
}
