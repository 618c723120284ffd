import { setImmediate } from "node:timers";
import { TurnQueue } from "../store/turn-queue.js";

const STARTS_PER_TURN = 16;

/**
 * Lets a few tasks start in each turn of the event loop, their owners in turn.
 *
 * Thousands that start at once would hold up timers, health checks and lease renewals for seconds. They would also all
 * be in their first step together, long enough for its short-lived objects to be moved to the old heap.
 */
export class StartThrottle {
  readonly #waiting = new TurnQueue<() => void>();
  #started = 0;

  /** Undefined if the owner's task may start now, and otherwise a promise of its turn. */
  enter(owner: string): Promise<void> | undefined {
    if (this.#started >= STARTS_PER_TURN) return new Promise((start) => this.#waiting.add(owner, start));
    if (this.#started++ === 0) setImmediate(() => this.#nextTurn());
    return undefined;
  }

  #nextTurn(): void {
    for (this.#started = 0; this.#started < STARTS_PER_TURN && !this.#waiting.isEmpty; this.#started++)
      this.#waiting.take()?.();
    if (this.#started > 0) setImmediate(() => this.#nextTurn());
  }
}
