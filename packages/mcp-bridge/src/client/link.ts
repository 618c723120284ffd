import { setTimeout as delay } from "node:timers/promises";
import { BradkError } from "@bradk/core";
import { LONGEST_TIMER_MS, messageOf, unlessAborted } from "@bradk/core/spi";
import { ErrorCode, McpError, type Progress } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { type CallScope, callScope, HttpRefusal, Outage } from "./http.js";
import { Session, type Target } from "./session.js";

/** Options of one request. */
export interface CallOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Whether it is sent again even if it may have run. */
  repeatable?: boolean;
  /** How long a server that is down is waited for. The time-out holds in any case. */
  patienceMs?: number;
  /** Makes the time-out count from the last sign of life, not from the start. */
  whileAlive?: boolean;
  /** Gives up without telling the server to cancel. */
  silent?: boolean;
  onProgress?(progress: Progress & { _meta?: Record<string, unknown> }): void;
}

const DEFAULT_PATIENCE_MS = 2000;
/** How long a server has to end the stream that carried an answer, and so keep the connection for another request. */
const STREAM_END_MS = 1000;
const MAX_PAGES = 1000;
const anyResult = z.looseObject({});
const page = z.looseObject({ nextCursor: z.string().nullish() });

/** A lasting link to one server: it opens a new session whenever the last one has died. */
export class Link {
  #session: Session;
  #opening: Promise<Session> | undefined;
  #probing = false;
  /** Replaced sessions that have yet to close. */
  readonly #retired = new Set<Session>();
  readonly #closed = new AbortController();
  readonly #target: Target;
  readonly #timeoutMs: number;

  private constructor(target: Target, session: Session) {
    this.#target = target;
    this.#session = session;
    this.#timeoutMs = Math.min(Math.ceil(target.entry.timeout * 1000), LONGEST_TIMER_MS);
  }

  static async open(target: Target, signal: AbortSignal): Promise<Link> {
    return new Link(target, await Session.open(target, signal));
  }

  /** The official name. */
  get name(): string {
    return this.#session.client.getServerVersion()?.name || this.#target.entry.name;
  }

  get capabilities() {
    return this.#session.client.getServerCapabilities() ?? {};
  }

  /** Sends a request, and again only if that is safe. It throws a `BradkError`, or the signal's reason. */
  async request(method: string, params: Record<string, unknown>, options: CallOptions = {}): Promise<unknown> {
    const { signal, repeatable, patienceMs = DEFAULT_PATIENCE_MS } = options;
    signal?.throwIfAborted();
    const stop = new AbortController();
    const onAbort = () => stop.abort(signal?.reason);
    signal?.addEventListener("abort", onAbort);
    const timer = setTimeout(() => stop.abort(this.#timedOut()), this.#timeoutMs);
    const heard = () => void (options.whileAlive && timer.refresh());
    const started = Date.now();
    let renewed = false;
    try {
      for (let waitMs = 100; ; waitMs = Math.min(waitMs * 2, 1000)) {
        try {
          const session = await unlessAborted(this.#current(), stop.signal);
          return await this.#attempt(session, { method, params }, options, stop.signal, heard);
        } catch (error) {
          stop.signal.throwIfAborted();
          if (!(error instanceof Outage) || (error.kind === "unknown" && !repeatable))
            throw this.#failure(error, repeatable);
          if (error.kind === "session-lost") {
            if (renewed) throw this.#failure(error);
            renewed = true;
            continue;
          }
          const wait = Math.max(waitMs, error.retryAfterMs);
          if (Date.now() + wait - started > patienceMs) throw this.#failure(error, true);
          await delay(Math.min(wait, LONGEST_TIMER_MS), null, { signal: stop.signal }).catch(() =>
            stop.signal.throwIfAborted(),
          );
        }
      }
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
      if (stop.signal.aborted && !signal?.aborted) this.#probe();
    }
  }

  /** Every page of a list. An item that does not fit is left out, so that it cannot take the others with it. */
  async list<Item extends z.ZodType>(kind: "tools" | "prompts" | "resources", item: Item, options: CallOptions = {}) {
    const { logger, entry } = this.#target;
    const items: z.output<Item>[] = [];
    const seen = new Set<string>();
    let cursor: string | undefined;
    // After a restart, only a new session knows what the server offers.
    if (this.#session.usable && !this.capabilities[kind]) return items;
    do {
      const result = this.parse(page, await this.request(`${kind}/list`, { cursor }, { ...options, repeatable: true }));
      for (const raw of this.parse(z.array(z.unknown()), result[kind])) {
        const { data } = item.safeParse(raw);
        if (data !== undefined) items.push(data);
        else
          logger.warn(
            { dependency: entry.name },
            `One of the ${kind} of "${this.name}" is malformed, and is left out.`,
          );
      }
      cursor = result.nextCursor || undefined;
      if (cursor && (seen.has(cursor) || seen.add(cursor).size >= MAX_PAGES)) {
        throw new BradkError("tool_error", `The MCP server "${this.name}" never ends its list of ${kind}.`);
      }
    } while (cursor);
    return items;
  }

  /** Checks a result of this server's. */
  parse<Schema extends z.ZodType>(schema: Schema, result: unknown): z.output<Schema> {
    const parsed = schema.safeParse(result);
    if (parsed.success) return parsed.data;
    throw new BradkError("tool_error", `The MCP server "${this.name}" sent a malformed result.`, {
      cause: parsed.error,
    });
  }

  async close(): Promise<void> {
    this.#closed.abort(new BradkError("dependency_unreachable", `The connection to "${this.name}" has been closed.`));
    await this.#opening?.catch(() => {});
    await Promise.all([this.#session.close(true), ...[...this.#retired].map((session) => session.close())]);
  }

  async #current(): Promise<Session> {
    this.#closed.signal.throwIfAborted();
    if (this.#session.usable) return this.#session;
    this.#opening ??= this.#reopen().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #reopen(): Promise<Session> {
    const { logger, entry, onChange } = this.#target;
    const attempt = new AbortController();
    const giveUp = () => attempt.abort(new Error("it did not answer"));
    const timer = setTimeout(giveUp, this.#timeoutMs);
    this.#closed.signal.addEventListener("abort", giveUp);
    for (const session of this.#retired.add(this.#session)) if (session.ended) this.#retired.delete(session);
    try {
      this.#session = await Session.open(this.#target, attempt.signal);
    } catch (error) {
      throw error instanceof HttpRefusal ? error : new Outage(messageOf(error), "unsent");
    } finally {
      clearTimeout(timer);
      this.#closed.signal.removeEventListener("abort", giveUp);
    }
    logger.info({ dependency: entry.name }, `Reconnected to the MCP server "${this.name}".`);
    onChange?.();
    return this.#session;
  }

  async #attempt(
    session: Session,
    request: { method: string; params: Record<string, unknown> },
    { headers = {}, silent = false, onProgress }: CallOptions,
    stop: AbortSignal,
    heard: () => void,
  ): Promise<unknown> {
    stop.throwIfAborted();
    const failed = new AbortController();
    const over = new AbortController();
    let settled = false;
    let resumable = false;
    // In the call's scope, because the SDK sends its cancel from the abort listener.
    const fail = (reason: unknown) => void (settled || callScope.run(scope, () => failed.abort(reason)));
    // The SDK would wait for ever on a stream that ended without the answer. It has read all of it by the next turn.
    const onEnd = () => setImmediate(() => resumable || fail(new Outage("the connection broke", "unknown")));
    const scope: CallScope = { headers, silent, signal: over.signal, onData: heard, onEnd, fail };
    const onStop = () => fail(stop.reason);
    stop.addEventListener("abort", onStop);
    const options = {
      signal: failed.signal,
      timeout: LONGEST_TIMER_MS,
      onresumptiontoken: () => {
        resumable = true;
      },
      onprogress:
        onProgress &&
        ((progress: Progress) => {
          heard();
          onProgress(progress);
        }),
    };
    try {
      const result = await session.use((client) =>
        callScope.run(scope, () => client.request(request, anyResult, options)),
      );
      setTimeout(() => over.abort(), STREAM_END_MS).unref();
      return result;
    } catch (error) {
      over.abort();
      if (failed.signal.aborted) throw failed.signal.reason;
      // A server may use this code for errors of its own, so the session has to be gone too.
      const closed = error instanceof McpError && error.code === ErrorCode.ConnectionClosed && session.ended;
      if (error instanceof Outage && error.kind === "session-lost") session.retire();
      // This frees the SDK's handlers, and there is nothing to cancel.
      scope.silent = true;
      fail(error);
      throw closed ? new Outage("the connection closed", "unknown") : error;
    } finally {
      settled = true;
      stop.removeEventListener("abort", onStop);
    }
  }

  /** After a time-out: a server that answers no ping either is stuck, and gets a new session or a new process. */
  #probe(): void {
    const session = this.#session;
    if (this.#probing || !session.usable) return;
    this.#probing = true;
    const ping = this.#attempt(
      session,
      { method: "ping", params: {} },
      {},
      AbortSignal.timeout(this.#timeoutMs),
      () => {},
    );
    ping
      .catch((error) => error instanceof McpError || error instanceof HttpRefusal || session.retire())
      .finally(() => {
        this.#probing = false;
      });
  }

  #timedOut(): BradkError {
    const limit = `${this.#target.entry.timeout} s`;
    return new BradkError(
      "tool_error",
      `The MCP server "${this.name}" timed out after ${limit}. The call may still take effect.`,
    );
  }

  #failure(cause: unknown, harmless = false): BradkError {
    if (BradkError.is(cause)) return cause;
    const server = `The MCP server "${this.name}"`;
    if (cause instanceof McpError) {
      const said = cause.message.replace(/^(MCP error -?\d+: )+/, "");
      return new BradkError("tool_error", `${server} answered with an error: ${said}`, { cause });
    }
    if (cause instanceof HttpRefusal)
      return new BradkError("tool_error", `${server} refused: ${cause.message}.`, { cause });
    if (!(cause instanceof Outage)) return new BradkError("tool_error", `${server} did not answer in MCP.`, { cause });
    const outcome = cause.kind === "unknown" && !harmless ? " The call may have run, so it was not sent again." : "";
    return new BradkError("dependency_unreachable", `${server} is unreachable: ${cause.message}.${outcome}`, { cause });
  }
}

/** The trace context among `headers`, for `_meta`, which also reaches a server that has no HTTP. */
export function traceOf(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => name === "traceparent" || name === "tracestate"),
  );
}
