import { BradkError } from "@bradk/core";
import { ConnectionMonitor, messageOf, Outage, unlessAborted } from "@bradk/core/spi";
import { McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { SessionLost } from "./http.js";
import { HttpRefusal, rpcWords } from "./refusal.js";
import { type SendOptions, Session, type SessionConfig } from "./session.js";

/** Options of one request. */
export interface CallOptions extends Partial<Omit<SendOptions, "onData">> {
  /** Whether it is sent again even if it may have run. */
  repeatable?: boolean;
  /** How long a server that is down is waited for. The time-out holds in any case. */
  retryForMs?: number;
  /** Makes the time-out count from the last sign of life, not from the start. */
  whileAlive?: boolean;
  /** Asked when `signal` aborts: how long the request still goes on. */
  lingerMs?(): number;
}

const DEFAULT_RETRY_FOR_MS = 2000;
const MAX_PAGES = 1000;
const page = z.looseObject({ nextCursor: z.string().nullish() });

/** Whether a request failed because the server itself answered with an error. */
export const isErrorAnswer = (error: unknown): boolean => BradkError.is(error) && error.cause instanceof McpError;

/** A lasting client of one server: it opens a new session whenever the last one has died. */
export class McpClient {
  #session: Session;
  #opening: Promise<Session> | undefined;
  #probing = false;
  /** Replaced sessions that have yet to close. */
  #retired: Session[] = [];
  readonly #closed = new AbortController();
  // A # field, so that logging a tool shows no header.
  readonly #config: SessionConfig;

  private constructor(config: SessionConfig, session: Session) {
    this.#config = config;
    this.#session = session;
  }

  static async open(config: SessionConfig, signal: AbortSignal): Promise<McpClient> {
    return new McpClient(config, await Session.open(config, signal));
  }

  /** The official name. */
  get name(): string {
    return this.#session.client.getServerVersion()?.name || this.#config.entry.name;
  }

  get instructions(): string | undefined {
    return this.#session.client.getInstructions()?.trim() || undefined;
  }

  get capabilities() {
    return this.#session.client.getServerCapabilities() ?? {};
  }

  /** Sends a request, and again only if that is safe. It throws a `BradkError`, or the signal's reason. */
  async request<Result extends z.ZodType>(
    method: string,
    params: { _meta?: object; [name: string]: unknown },
    result: Result,
    options: CallOptions = {},
  ): Promise<z.output<Result>> {
    const { headers = {}, signal, repeatable, retryForMs = DEFAULT_RETRY_FOR_MS } = options;
    const { timeout } = this.#config.entry;
    const giveUpAt = Date.now() + retryForMs;
    const monitor = new ConnectionMonitor({
      timeoutMs: timeout * 1000,
      signal,
      lingerMs: options.lingerMs,
      timeoutError: () => this.#toolError(`timed out after ${timeout} s. The call may still take effect.`),
      shouldRetry: (outage, waitMs) =>
        !(outage instanceof SessionLost) && (repeatable || !outage.mayHaveArrived) && Date.now() + waitMs <= giveUpAt,
    });
    // In `_meta`, the trace context also reaches a server that has no HTTP.
    const trace = Object.entries(headers).filter(([name]) => name === "traceparent" || name === "tracestate");
    const traced = trace.length > 0 ? { ...params, _meta: { ...Object.fromEntries(trace), ...params._meta } } : params;
    const onData = options.whileAlive ? () => monitor.heard() : undefined;
    const send = async () => {
      const session = await unlessAborted(this.#current(), monitor.signal);
      return session.request(method, traced, { ...options, signal: monitor.signal, onData });
    };
    const inNewSession = (error: unknown) => (error instanceof SessionLost ? send() : Promise.reject(error));
    try {
      return this.parse(result, await monitor.retry(() => send().catch(inNewSession)));
    } catch (error) {
      if (!monitor.signal.aborted) throw this.#failure(error, repeatable);
      if (!signal?.aborted) void this.#probe(monitor.timeoutMs);
      throw monitor.signal.reason;
    } finally {
      monitor.release();
    }
  }

  /** Every page of a list. An item that does not fit is left out, so that it cannot take the others with it. */
  async list<Item extends z.ZodType>(kind: "tools" | "prompts" | "resources", item: Item, options: CallOptions = {}) {
    const { logger, entry } = this.#config;
    const items: z.output<Item>[] = [];
    const seen = new Set<string>();
    const leftOut = `One of the ${kind} of "${this.name}" is malformed, and is left out.`;
    let cursor: string | undefined;
    // After a restart, only a new session knows what the server offers.
    if (this.#session.usable && !this.capabilities[kind]) return items;
    do {
      const result = await this.request(`${kind}/list`, { cursor }, page, { ...options, repeatable: true });
      for (const raw of this.parse(z.array(z.unknown()), result[kind])) {
        const { data } = item.safeParse(raw);
        if (data !== undefined) items.push(data);
        else logger.warn({ dependency: entry.name }, leftOut);
      }
      cursor = result.nextCursor || undefined;
      if (cursor && (seen.has(cursor) || seen.add(cursor).size >= MAX_PAGES)) {
        throw this.#toolError(`never ends its list of ${kind}.`);
      }
    } while (cursor);
    return items;
  }

  /** Resolves if the server answers, if only to say that it does not know the method. */
  async ping(signal: AbortSignal): Promise<void> {
    await this.request("ping", {}, z.unknown(), { signal, repeatable: true, retryForMs: 0 }).catch((error) => {
      // A ping has no caller whose credential it could forward.
      const wantsCaller = this.#config.entry.forwardCredential && [401, 403].includes(error.cause?.status);
      if (!isErrorAnswer(error) && !wantsCaller) throw error;
    });
  }

  /** Checks a result of this server's. */
  parse<Schema extends z.ZodType>(schema: Schema, result: unknown): z.output<Schema> {
    const parsed = schema.safeParse(result);
    if (parsed.success) return parsed.data;
    throw this.#toolError("sent a malformed result.", parsed.error);
  }

  async close(): Promise<void> {
    this.#closed.abort(new BradkError("dependency_unreachable", `The connection to "${this.name}" has been closed.`));
    await this.#opening?.catch(() => {});
    await Promise.all([this.#session.close(true), ...this.#retired.map((session) => session.close())]);
  }

  async #current(): Promise<Session> {
    this.#closed.signal.throwIfAborted();
    if (this.#session.usable) return this.#session;
    this.#opening ??= this.#reopen();
    return this.#opening;
  }

  async #reopen(): Promise<Session> {
    const { logger, entry, onChange } = this.#config;
    const monitor = new ConnectionMonitor({
      timeoutMs: entry.timeout * 1000,
      signal: this.#closed.signal,
      timeoutError: () => new Error("it did not answer"),
    });
    // One that has closed has no transport.
    this.#retired = [...new Set([...this.#retired, this.#session])].filter(({ client }) => client.transport);
    try {
      this.#session = await Session.open(this.#config, monitor.signal);
    } catch (error) {
      throw error instanceof HttpRefusal || BradkError.is(error, "unauthorized")
        ? error
        : new Outage(messageOf(error), false);
    } finally {
      monitor.release();
      this.#opening = undefined;
    }
    logger.info({ dependency: entry.name }, `Reconnected to the MCP server "${this.name}".`);
    onChange?.();
    return this.#session;
  }

  /** After a time-out: a server that answers no ping either is stuck, and gets a new session or a new process. */
  async #probe(timeoutMs: number): Promise<void> {
    const session = this.#session;
    if (this.#probing || !session.usable) return;
    this.#probing = true;
    await session
      .request("ping", {}, { signal: AbortSignal.timeout(timeoutMs) })
      .catch((error) => error instanceof McpError || error instanceof HttpRefusal || session.retire());
    this.#probing = false;
  }

  #toolError(what: string, cause?: unknown): BradkError {
    return new BradkError("tool_error", `The MCP server "${this.name}" ${what}`, { cause });
  }

  #failure(cause: unknown, repeatable = false): BradkError {
    if (BradkError.is(cause)) return cause;
    if (cause instanceof McpError) {
      return this.#toolError(`answered with an error: ${rpcWords(cause)}`, cause);
    }
    if (cause instanceof HttpRefusal) return this.#toolError(`refused: ${cause.message}.`, cause);
    if (!(cause instanceof Outage)) return this.#toolError("did not answer in MCP.", cause);
    const outcome = cause.mayHaveArrived && !repeatable ? " The call may have run, so it was not sent again." : "";
    const message = `The MCP server "${this.name}" is unreachable: ${cause.message}.${outcome}`;
    return new BradkError("dependency_unreachable", message, { cause });
  }
}
