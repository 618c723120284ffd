import { setTimeout as delay } from "node:timers/promises";
import { BradkError, messageOf } from "../errors.js";
import type { Logger } from "../logger.js";
import { backoffMs } from "../net/backoff.js";
import { ConnectionMonitor } from "../net/connection-monitor.js";
import { Health, type HealthCheck } from "../net/health.js";
import { LONGEST_TIMER_MS, unlessAborted } from "../net/signals.js";
import { secureContextOf } from "../net/tls.js";
import type { Redactor } from "../secrets/redactor.js";
import type { McpServerSettings, RemoteAgentSettings } from "../settings/settings.js";
import { settleCard } from "./card-refresh.js";
import type { AgentConnection, Connection, McpConnection } from "./connectors.js";

/** One MCP server of the config. */
export type McpDependency = Dependency<McpServerSettings, McpConnection>;

/** One remote agent of the config. */
export type AgentDependency = Dependency<RemoteAgentSettings, AgentConnection>;

type Entry = Pick<McpServerSettings, "name" | "required" | "timeout" | "url" | "command" | "tls">;

/** How long anything waits for an optional dependency. */
const OPTIONAL_WAIT_MS = 3000;

function rootCause(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner instanceof Error && !BradkError.is(error)
    ? rootCause(inner)
    : messageOf(error).replace(/\s+/g, " ").slice(0, 600);
}

/** An MCP server or remote agent of the config, connected or not yet. */
export class Dependency<Settings extends Entry, C extends Connection> {
  connection: C | undefined;
  readonly health: Health;
  /** Resolves when a connected agent's card has its schemas. */
  cardSettled = Promise.resolve();
  #attempt: Promise<C> | undefined;
  #attemptStarted = 0;
  #lastWarning = "";
  readonly #closed = new AbortController();

  constructor(
    readonly kind: "MCP server" | "remote agent",
    readonly settings: Settings,
    private readonly open: (signal: AbortSignal) => Promise<C>,
    private readonly logger: Logger,
    private readonly redactor: () => Redactor,
  ) {
    this.health = new Health(kind === "MCP server" ? "mcp-server" : "remote-agent", settings.name);
  }

  /** The official name once it is known, and until then the assigned one. */
  get name(): string {
    return this.connection?.name ?? this.settings.name;
  }

  /** The connection, making one attempt if there is none yet. */
  async connect(): Promise<C> {
    if (this.connection) return this.connection;
    this.#attempt ??= this.#tryOnce().finally(() => {
      this.#attempt = undefined;
    });
    return this.#attempt;
  }

  /** As `connect`, but an optional dependency that is down or slow gives undefined. */
  async connectIfUp(): Promise<C | undefined> {
    if (this.connection || this.settings.required) return this.connect();
    const attempt = this.#connectOptional();
    const left = Math.max(0, this.#attemptStarted + OPTIONAL_WAIT_MS - Date.now());
    return unlessAborted(attempt, AbortSignal.timeout(left)).catch(() => undefined);
  }

  /** Waits up to `timeoutMs` for a required dependency. For an optional one, warns and keeps trying in the background. */
  async start(timeoutMs: number): Promise<void> {
    const { required } = this.settings;
    const deadline = AbortSignal.timeout(
      Math.ceil(Math.min(timeoutMs, required ? LONGEST_TIMER_MS : OPTIONAL_WAIT_MS)),
    );
    let failure = this.#unreachable("it did not answer");
    do {
      try {
        await unlessAborted(this.connect(), deadline);
        return;
      } catch (error) {
        if (BradkError.is(error, "dependency_unreachable")) failure = error;
        else if (!deadline.aborted) throw error;
      }
      if (required) await delay(250, undefined, { signal: this.#closed.signal });
    } while (required && !deadline.aborted);
    if (required) {
      const fix = "Start it, or mark it required: false.";
      throw new BradkError(failure.code, `${failure.message} Gave up after ${timeoutMs / 1000} s. ${fix}`, {
        cause: failure.cause,
      });
    }
    this.logger.warn({ dependency: this.name }, `${failure.message} It is optional, and will be used once it appears.`);
    this.#keepTrying().catch(() => {}); // ends by being closed
  }

  /** Settles like `request`. The other side's error may repeat what it was sent, so secrets are taken out of it. */
  withoutSecrets<T>(request: Promise<T>): Promise<T> {
    return request.catch((error) => {
      this.failed(error);
      throw this.redactor().error(error);
    });
  }

  /** Notes that it has answered a request. */
  answered(): void {
    this.health.report("up", this.#check);
  }

  /** Notes that a request has failed, which may or may not be the dependency's fault. */
  failed(error: unknown): void {
    if (BradkError.is(error, "dependency_unreachable")) this.health.report("down", this.#check);
    else this.health.doubt();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.connection?.close();
  }

  readonly #check: HealthCheck = async (signal) => {
    const { connection } = this;
    if (this.#closed.signal.aborted) return undefined;
    if (!connection) return (await this.#connectOptional()) ? "up" : "down";
    if (!connection.ping) return undefined;
    await connection.ping(AbortSignal.any([signal, this.#closed.signal]));
    return "up";
  };

  async #keepTrying(): Promise<void> {
    for (let tries = 1; !this.connection; tries++) {
      const waitMs = backoffMs(tries, { firstMs: 500, maxMs: 30_000 });
      await delay(waitMs, undefined, { signal: this.#closed.signal, ref: false });
      await this.#connectOptional();
    }
    this.logger.info({ dependency: this.name }, `The ${this.kind} "${this.name}" is now reachable.`);
  }

  /** An outage is to be expected of an optional dependency. A mistake in the config is not, and is logged once. */
  #connectOptional(): Promise<C | undefined> {
    return this.connect().catch((error) => {
      const warning = `The ${this.kind} "${this.name}" is not used: ${messageOf(error)}`;
      if (BradkError.is(error, "dependency_unreachable") || warning === this.#lastWarning) return undefined;
      this.#lastWarning = warning;
      this.logger.warn({ dependency: this.name }, warning);
      return undefined;
    });
  }

  async #tryOnce(): Promise<C> {
    this.#attemptStarted = Date.now();
    const timeoutError = () => new Error("it did not answer");
    let monitor: ConnectionMonitor | undefined;
    try {
      if (this.settings.tls) secureContextOf(this.settings.tls, `the ${this.kind} "${this.settings.name}"`);
      monitor = new ConnectionMonitor({
        timeoutMs: this.settings.timeout * 1000,
        signal: this.#closed.signal,
        timeoutError,
      });
      const connection = await this.withoutSecrets(this.open(monitor.signal));
      if (this.#closed.signal.aborted) await connection.close();
      this.connection = connection;
      this.answered();
      this.cardSettled = settleCard(connection, this.#closed.signal);
      return connection;
    } catch (cause) {
      this.health.report("down", this.#check);
      if (BradkError.is(cause, "missing_package") || BradkError.is(cause, "invalid_config")) throw cause;
      throw this.#unreachable(rootCause(cause), cause);
    } finally {
      monitor?.release();
    }
  }

  #unreachable(why: string, cause?: unknown): BradkError {
    const { name, url, command } = this.settings;
    // Only the origin: a path or query may hold a key.
    const where = url ? new URL(url).origin : command;
    // Under TLS 1.3, that is all that many servers do to a client whose certificate they miss or do not trust.
    const hasHungUp = where?.startsWith("https:") && /other side closed|ECONNRESET/.test(why);
    const hint = hasHungUp ? " If it wants a client certificate, give one that it trusts as tls.cert and tls.key." : "";
    const message = `The ${this.kind} "${name}" (${where}) is unreachable: ${why.replace(/\.$/, "")}.${hint}`;
    return new BradkError("dependency_unreachable", message, { cause });
  }
}
