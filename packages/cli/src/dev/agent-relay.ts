import { isDeepStrictEqual } from "node:util";
import type { AgentInfo, AgentStatus, PageCall, PageUpdate } from "@bradk/console";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { type Probe, probeAgent } from "./agent-probe.js";
import { makeCall } from "./page-calls.js";

/** How often an agent that has answered is looked at again, while a page is open. */
const PROBE_EVERY_MS = 1500;
const OWN_PROBE_EVERY_MS = 15_000;
const CREDENTIAL_FIX = "Start bradk dev with BRADK_TOKEN or --header.";
const PROBLEMS = {
  ready: undefined,
  refused: `The agent answers 401: it wants a credential, or another one. ${CREDENTIAL_FIX}`,
  unready: "The agent takes no work now. It is starting or shutting down, or cannot reach its store.",
};

/** One of a team's callers. */
interface RoleHolder {
  roles: string[];
  headers: Record<string, string>;
}

/** Relays the page's calls to its one agent, which may come and go. */
export class AgentRelay {
  #status: AgentStatus = { state: "starting", revision: Date.now() };
  /** The latest look at the agent, while it is thought to be there. */
  #found: Probe | undefined;
  #foundAt = 0;
  #probing: Promise<Probe> | undefined;
  /** Whether the latest call was refused, which for another kit's agent is the only sign. */
  #refused = false;
  /** Known only for an agent that `bradk dev` runs itself. */
  #process: "starting" | "running" | "stopped" | undefined;
  #others: RoleHolder[] = [];

  constructor(
    private url: string,
    private headers: Record<string, string> = {},
  ) {}

  /** The agent is now at `url`. A reply to a question that is for a role goes out as one of the `others` who holds it. */
  moveTo(url: string, headers: Record<string, string>, others: RoleHolder[]): void {
    [this.url, this.headers, this.#others] = [url, headers, others];
  }

  /** Its process is about to start, so a refused connection only means that it is not ready yet. */
  starting(): void {
    this.#process = "starting";
    this.#forget("starting");
  }

  /** Its process is being stopped, to be started again. */
  restarting(): void {
    this.#process = "stopped";
    this.#forget("starting");
  }

  /** Its process has ended. Whatever answers on its port now is something else. */
  stopped(problem: string): void {
    this.#process = "stopped";
    this.#forget("down", problem);
  }

  /** What is known now. If that is not recent, asking also starts a fresh look at the agent. */
  status(): AgentStatus {
    const age = performance.now() - this.#foundAt;
    // An agent that `bradk dev` runs seldom changes unannounced, and each look counts towards its rate limit.
    const lasts = this.#process && this.#status.state === "ready" ? OWN_PROBE_EVERY_MS : PROBE_EVERY_MS;
    if (!this.#found || this.#status.state === "starting" || age > lasts) this.#probe().catch(() => {}); // the next status reports it
    return this.#status;
  }

  async *call(call: PageCall, signal: AbortSignal): AsyncGenerator<PageUpdate> {
    const found = this.#found ?? (await this.#probe());
    try {
      for await (const update of makeCall(await this.#connectionFor(call, found), call, signal)) {
        this.#refused = false;
        yield update;
      }
    } catch (error) {
      // Something may have changed.
      this.#foundAt = Number.NEGATIVE_INFINITY;
      if (BradkError.is(error, "unauthorized")) {
        // An agent may let a caller send, and yet not list.
        this.#refused ||= call.action !== "list";
        throw new BradkError(error.code, `${error.message} ${CREDENTIAL_FIX}`);
      }
      if (!BradkError.is(error, "dependency_unreachable")) throw error;
      throw new BradkError(error.code, `The connection to the agent was lost. ${error.message}`);
    }
  }

  /** Passes on a request for one of the agent's own routes. */
  async request(path: string, body?: string): ReturnType<Probe["request"]> {
    const found = this.#found ?? (await this.#probe());
    return found.request(path, body).catch((cause) => {
      throw new BradkError("dependency_unreachable", "The agent did not answer.", { cause });
    });
  }

  async #connectionFor(call: PageCall, { connection, request }: Probe): Promise<Probe["connection"]> {
    if (call.action !== "send" || !call.taskId || this.#others.length === 0) return connection;
    const { status, body } = await request(`/bradk/tasks/${encodeURIComponent(call.taskId)}`);
    const role = status === 200 && JSON.parse(body).question?.by;
    const holder = this.#others.find(({ roles }) => roles.includes(role));
    return holder ? (await probeAgent(this.url, holder.headers)).connection : connection;
  }

  #forget(state: AgentStatus["state"], problem?: string): void {
    this.#found = undefined;
    this.#probing = undefined;
    this.#status = { ...this.#status, state, problem };
  }

  #note(found: Probe): void {
    const state = found.state ?? (this.#refused ? "refused" : "ready");
    const last = this.#status;
    // An agent that is not ready shows no routes or graph, so the page keeps those that it had.
    const agent: AgentInfo =
      state === "ready" ? found.info : { ...last.agent, ...found.info, hasRoutes: last.agent?.hasRoutes === true };
    const isNew = state === "ready" && (last.state !== "ready" || !isDeepStrictEqual(agent, last.agent));
    this.#found = found;
    this.#foundAt = performance.now();
    this.#probing = undefined;
    if (found.inconclusive && last.state !== "down" && last.agent && this.#process !== "starting") return;
    if (state === "unready" && this.#process === "starting") return;
    if (this.#process) this.#process = "running";
    this.#status = { state, revision: last.revision + Number(isNew), problem: PROBLEMS[state], agent };
  }

  async #probe(): Promise<Probe> {
    if (this.#process === "stopped") throw new BradkError("dependency_unreachable", "The agent is not running.");
    this.#probing ??= probeAgent(this.url, this.headers);
    const probing = this.#probing;
    try {
      const found = await probing;
      if (this.#probing === probing) this.#note(found);
      return found;
    } catch (error) {
      if (this.#probing !== probing) throw error;
      if (BradkError.is(error, "unauthorized")) this.#forget("refused", `${error.message} ${CREDENTIAL_FIX}`);
      else if (this.#process === "starting" && BradkError.is(error, "dependency_unreachable")) this.#forget("starting");
      else this.#forget("down", messageOf(error));
      throw error;
    }
  }
}
