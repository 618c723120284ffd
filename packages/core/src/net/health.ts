import { unlessAborted } from "./signals.js";

/** How a dependency stood when it was last heard of. */
export type HealthStatus = "up" | "down" | "unknown";

/** Asks a dependency how it stands, at no cost. Undefined means that the answer told nothing, and a rejection "down". */
export type HealthCheck = (signal: AbortSignal) => Promise<"up" | "down" | undefined>;

/** How old the last news must be before a check is made. */
const CHECK_AFTER_MS = { up: 10_000, down: 2000 };
const CHECK_TIMEOUT_MS = 5000;
/** How long a failure counts for when nothing confirms it. */
const FAILURE_LASTS_MS = 300_000;

/** The health of one model, MCP server or remote agent. It has no timer: only a reader starts a check. */
export class Health {
  /** When the status was last confirmed, in milliseconds since the epoch. */
  checkedAt: number | undefined;
  #status: HealthStatus = "unknown";
  #check: HealthCheck | undefined;
  #dueAt = 0;
  #reports = 0;
  #isChecking = false;

  constructor(
    readonly kind: "model" | "mcp-server" | "remote-agent",
    readonly name: string,
  ) {}

  get status(): HealthStatus {
    const isOld = Date.now() - (this.checkedAt ?? 0) > FAILURE_LASTS_MS;
    return this.#status === "down" && isOld ? "unknown" : this.#status;
  }

  /** Notes what a request showed. `check` is how to learn that this has changed, if there is a way. */
  report(status: "up" | "down", check?: HealthCheck): void {
    this.#reports++;
    this.#status = status;
    this.#check = check;
    this.checkedAt = Date.now();
    this.#dueAt = this.checkedAt + CHECK_AFTER_MS[status];
  }

  /** Notes a failure that may be the request's own fault. The next reader has it checked. */
  doubt(): void {
    this.#dueAt = 0;
  }

  /** Makes a check, unless the news is recent or one is under way. It does not reject. */
  async refresh(): Promise<void> {
    const check = this.#check;
    if (!check || this.#isChecking || Date.now() < this.#dueAt) return;
    this.#isChecking = true;
    const reports = this.#reports;
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    const found = await unlessAborted(check(signal), signal).catch(() => "down" as const);
    this.#isChecking = false;
    // What a call has shown meanwhile is newer.
    if (reports !== this.#reports) return;
    if (found) this.report(found, check);
    else this.#dueAt = Date.now() + CHECK_AFTER_MS.up;
  }
}
