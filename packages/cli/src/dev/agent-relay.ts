import { connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { z } from "zod";
import type { AgentInfo, AgentStatus, PageCall, PageUpdate } from "./page-api.js";
import { makeCall } from "./page-calls.js";

const CONNECT_TIMEOUT_MS = 30_000;
/** Long, since someone may have stopped the agent in a debugger. */
const SILENCE_TIMEOUT_MS = 300_000;
const graph = z.object({ mermaid: z.string() });

/** Reads the card, and the graph if the agent shows it. */
async function connect(url: string, headers: Record<string, string>) {
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  const connection = await connectA2A(url, { headers, signal, timeoutMs: SILENCE_TIMEOUT_MS });
  const { name, card, endpoint, protocolVersion } = connection;
  const address = (endpoint.origin + endpoint.pathname).replace(/\/$/, "");
  // A redirect would take the headers to some other server.
  const mermaid = await fetch(`${address}/bradk/graph${endpoint.search}`, { headers, signal, redirect: "error" })
    .then(async (response) => graph.parse(await response.json()).mermaid)
    .catch(() => undefined);
  const info: AgentInfo = { name, address, protocol: `A2A ${protocolVersion}`, card, mermaid };
  return { connection, info };
}

/** Relays the page's calls to its one agent, which may come and go. */
export class AgentRelay {
  #status: AgentStatus = { state: "starting", revision: Date.now() };
  /** The latest attempt to connect, until it fails or its connection is lost. */
  #attempt: ReturnType<typeof connect> | undefined;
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

  async *call(call: PageCall, signal: AbortSignal): AsyncGenerator<PageUpdate> {
    const { connection, attempt } = await this.#connect();
    try {
      yield* makeCall(connection, call, signal);
    } catch (error) {
      if (BradkError.is(error, "unauthorized")) {
        throw new BradkError(error.code, `${error.message} Start bradk dev with BRADK_TOKEN or --header.`);
      }
      if (!BradkError.is(error, "dependency_unreachable")) throw error;
      if (this.#attempt === attempt) this.#forget("starting");
      throw new BradkError(error.code, `The connection to the agent was lost. ${error.message}`);
    }
  }

  #forget(state: AgentStatus["state"], problem?: string): void {
    this.#attempt = undefined;
    this.#status = { ...this.#status, state, problem };
  }

  async #connect() {
    if (this.#process === "stopped") throw new BradkError("dependency_unreachable", "The agent is not running.");
    this.#attempt ??= connect(this.url, this.headers);
    const attempt = this.#attempt;
    try {
      const { connection, info } = await attempt;
      if (this.#attempt === attempt && this.#status.state !== "ready") {
        this.#status = { state: "ready", revision: this.#status.revision + 1, agent: info };
      }
      return { connection, attempt };
    } catch (error) {
      const notYet = this.#process === "running" && BradkError.is(error, "dependency_unreachable");
      if (this.#attempt === attempt) this.#forget(notYet ? "starting" : "down", notYet ? undefined : messageOf(error));
      throw error;
    }
  }
}
