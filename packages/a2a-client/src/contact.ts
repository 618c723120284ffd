import { setTimeout as delay } from "node:timers/promises";
import { BradkError } from "@bradk/core";
import { LONGEST_TIMER_MS, messageOf } from "@bradk/core/spi";
import { Outage } from "./http.js";

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 1000;

/** The clock of one call, which runs out when the agent has shown no sign of life for `timeoutMs`. */
export class Contact {
  readonly timeoutMs: number;
  /** Set while the caller is busy with an update. Nothing is read then, so silence means nothing. */
  held = false;
  readonly #stop = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #heardAt = Date.now();
  #waitMs = FIRST_WAIT_MS;
  #failure: unknown;

  constructor(
    private readonly agent: string,
    timeoutMs: number,
  ) {
    this.timeoutMs = Math.min(timeoutMs, LONGEST_TIMER_MS);
    this.#timer = setTimeout(() => (this.held ? this.heard() : this.stop(this.#lost())), this.timeoutMs);
  }

  /** Aborts when contact is lost for good, or the call is stopped. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  get silentMs(): number {
    return Date.now() - this.#heardAt;
  }

  heard(): void {
    if (this.signal.aborted) return;
    this.#heardAt = Date.now();
    this.#failure = undefined;
    this.#timer.refresh();
  }

  stop(reason?: unknown): void {
    clearTimeout(this.#timer);
    this.#stop.abort(reason);
  }

  /** Waits before the next request, longer each time, and for as long as a busy agent asked. */
  async backOff(failure?: unknown): Promise<void> {
    this.signal.throwIfAborted();
    this.#failure = failure;
    const askedMs = failure instanceof Outage ? failure.retryAfterMs : 0;
    if (askedMs > 0 && askedMs >= this.timeoutMs - this.silentMs) {
      const wait = `${Math.ceil(askedMs / 1000)} s`;
      throw new BradkError("overloaded", `${this.agent} is busy, and asks for a wait of ${wait}, past its timeout.`);
    }
    const ownMs = Math.min(this.#waitMs, this.timeoutMs / 4) * (0.75 + Math.random() / 4);
    this.#waitMs = Math.min(this.#waitMs * 1.5, LONGEST_WAIT_MS);
    await delay(Math.max(askedMs, ownMs), undefined, { signal: this.signal }).catch(() => this.signal.throwIfAborted());
  }

  /** Repeats a request that is safe to repeat, through outages. */
  async persist<T>(request: () => Promise<T>): Promise<T> {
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

  #lost(): BradkError {
    const why = this.#failure instanceof Outage ? `: ${messageOf(this.#failure)}` : "";
    const message = `${this.agent} did not answer for ${this.timeoutMs / 1000} s${why}.`;
    return new BradkError("dependency_unreachable", message, { cause: this.#failure });
  }
}
