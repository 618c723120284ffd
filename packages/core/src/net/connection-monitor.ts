import { backoffMs } from "./backoff.js";
import { Outage } from "./outage.js";
import { LONGEST_TIMER_MS, sleep } from "./signals.js";

/** Options of a `ConnectionMonitor`. */
export interface MonitorOptions {
  timeoutMs: number;
  /** Stops the call, with its reason. */
  signal?: AbortSignal;
  /** Asked when `signal` aborts: how long the call still goes on. By default it stops at once. */
  lingerMs?(): number;
  /** Makes the reason for a time-out. `failure` is the last one since the server was heard. */
  timeoutError(failure: unknown): Error;
  /** Whether an outage is waited out. If not, it is thrown. By default all are. */
  shouldRetry?(outage: Outage, waitMs: number): boolean;
}

/** Watches over one call: it waits out outages, and aborts once the server has been silent for `timeoutMs`. */
export class ConnectionMonitor {
  readonly timeoutMs: number;
  /** Set this while nothing is being read, when silence means nothing. */
  paused = false;
  /** The time of the last sign of life, by `performance.now()`. */
  heardAt = performance.now();
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #linger: NodeJS.Timeout | undefined;
  #waits = 0;
  #failure: unknown;
  readonly #onAbort = () => {
    const stop = () => this.stop(this.options.signal?.reason);
    const ms = this.options.lingerMs?.();
    if (ms) this.#linger = setTimeout(stop, Math.min(ms, LONGEST_TIMER_MS));
    else stop();
  };

  constructor(private readonly options: MonitorOptions) {
    options.signal?.throwIfAborted();
    options.signal?.addEventListener("abort", this.#onAbort);
    this.timeoutMs = Math.min(Math.ceil(options.timeoutMs), LONGEST_TIMER_MS);
    const onTimeout = () => (this.paused ? this.heard() : this.stop(options.timeoutError(this.#failure)));
    this.#timer = setTimeout(onTimeout, this.timeoutMs);
  }

  /** Aborts when the call times out or is stopped. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get silentMs(): number {
    return performance.now() - this.heardAt;
  }

  /** Notes a sign of life, which starts the time-out afresh. */
  heard(): void {
    this.heardAt = performance.now();
    this.#failure = undefined;
    this.#timer.refresh();
  }

  /** Ends the monitoring, and leaves `signal` as it is. */
  release(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#linger);
    this.options.signal?.removeEventListener("abort", this.#onAbort);
  }

  /** Ends the monitoring, and aborts `signal`. */
  stop(reason?: unknown): void {
    this.release();
    this.#controller.abort(reason);
  }

  /** Waits before the next request: longer each time, and at least as long as a busy server asked. */
  async backOff(failure?: unknown): Promise<void> {
    this.signal.throwIfAborted();
    this.#failure = failure;
    const maxMs = Math.min(1000, this.timeoutMs / 4);
    const ownMs = backoffMs(++this.#waits, { firstMs: 100, factor: 1.5, maxMs, jitter: 0.25 });
    const waitMs = Math.max(ownMs, failure instanceof Outage ? failure.retryAfterMs : 0);
    if (failure instanceof Outage && this.options.shouldRetry?.(failure, waitMs) === false) throw failure;
    await sleep(waitMs, this.signal);
  }

  /** Repeats a request through outages. */
  async retry<T>(request: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof Outage)) throw error;
        await this.backOff(error);
      }
    }
  }
}
