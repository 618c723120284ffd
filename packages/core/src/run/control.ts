import { setMaxListeners } from "node:events";
import { BradkError } from "../errors.js";
import { LONGEST_TIMER_MS } from "../net/signals.js";

/** Stops a run on a cancel, an error or its time limit, and knows which of its steps are still running. */
export class RunControl {
  readonly #abort = new AbortController();
  readonly signal: AbortSignal = this.#abort.signal;
  /** True once the run has its outcome. Nodes that outlive it can neither report nor start anything. */
  hasEnded = false;
  readonly #started = performance.now();
  readonly #running = new Set<Promise<unknown>>();
  readonly #timer: NodeJS.Timeout;
  readonly #onCancel = () => this.stop(this.cancel?.reason);

  /** `earlierMs` is the running time of the task's earlier runs. */
  constructor(
    private readonly timeoutMs: number,
    private readonly earlierMs: number,
    private readonly cancel: AbortSignal | undefined,
  ) {
    setMaxListeners(0, this.signal);
    this.#timer = setTimeout(() => this.#timeOut(), Math.min(this.remainingMs, LONGEST_TIMER_MS));
    if (cancel?.aborted) this.#onCancel();
    cancel?.addEventListener("abort", this.#onCancel);
  }

  get activeMs(): number {
    return Math.round(this.earlierMs + performance.now() - this.#started);
  }

  get remainingMs(): number {
    return Math.max(0, this.timeoutMs - this.activeMs);
  }

  /** Aborts all that the run has in flight. Returns the error that it ends with, which is the first one given. */
  stop(reason?: unknown): unknown {
    this.#abort.abort(
      BradkError.is(reason) ? reason : new BradkError("canceled", "The task was canceled.", { cause: reason }),
    );
    return this.signal.reason;
  }

  /** Nothing may start once the run has been stopped or has ended. */
  throwIfOver(): void {
    if (this.hasEnded) this.stop();
    this.signal.throwIfAborted();
  }

  /** Runs a step so that `idle` waits for it. */
  track<T>(work: () => Promise<T>): Promise<T> {
    const promise = work().finally(() => this.#running.delete(promise));
    this.#running.add(promise);
    return promise;
  }

  /** Resolves when no step is running. */
  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }

  end(): void {
    this.hasEnded = true;
    clearTimeout(this.#timer);
    this.cancel?.removeEventListener("abort", this.#onCancel);
    if (this.#running.size > 0) this.stop();
  }

  #timeOut(): void {
    const cause = `task-timeout is ${this.timeoutMs / 1000} s, and ${(this.activeMs / 1000).toFixed(1)} s was spent`;
    this.stop(new BradkError("budget_exceeded", `The budget ran out: ${cause}.`));
  }
}
