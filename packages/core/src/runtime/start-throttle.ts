import { setImmediate } from "node:timers";

const STARTS_PER_TURN = 16;

/**
 * Lets a few tasks start in each turn of the event loop, in the order that they came.
 *
 * Thousands that start at once would hold up timers, health checks and lease renewals for seconds. They would also all
 * be in their first step together, long enough for its short-lived objects to be moved to the old heap.
 */
export class StartThrottle {
  readonly #waiting: (() => void)[] = [];
  #started = 0;

  /** Undefined if the task may start now, and otherwise a promise of its turn. */
  enter(): Promise<void> | undefined {
    if (this.#started >= STARTS_PER_TURN) return new Promise((start) => this.#waiting.push(start));
    if (this.#started++ === 0) setImmediate(() => this.#nextTurn());
    return undefined;
  }

  #nextTurn(): void {
    const next = this.#waiting.splice(0, STARTS_PER_TURN);
    this.#started = next.length;
    if (next.length > 0) setImmediate(() => this.#nextTurn());
    for (const start of next) start();
  }
}
