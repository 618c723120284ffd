import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import type { WorkOptions } from "./store.js";
import { TurnQueue } from "./turn-queue.js";

const RETRY_MS = 500;

/** Hands out the work of a store that only one process uses: one task of a conversation at a time, owners in turn. */
export class LocalQueue {
  readonly #ready = new TurnQueue<string>();
  /** The conversations that are queued or running. `again` is set if one was woken since it started. */
  readonly #known = new Map<string, { owner: string; again: boolean }>();
  #running = 0;
  #dispatch = () => {};

  /** Says that a conversation may have a runnable task. */
  wake(conversation: string, owner: string): void {
    const known = this.#known.get(conversation);
    if (known) {
      known.again = true;
      return;
    }
    this.#known.set(conversation, { owner, again: false });
    this.#ready.add(owner, conversation);
    queueMicrotask(this.#dispatch);
  }

  /** `runNext` runs the conversation's first runnable task, and returns false if it has none. */
  start(runNext: (conversation: string) => Promise<boolean>, { concurrency, signal }: WorkOptions): void {
    const run = async (conversation: string, known: { owner: string; again: boolean }) => {
      known.again = false;
      this.#running++;
      // It stays known while it waits, or a write of the failed run's own would wake it at once.
      const ran = await runNext(conversation).catch(() => delay(RETRY_MS, true, { ref: false }));
      this.#running--;
      if (ran || known.again) this.#ready.add(known.owner, conversation);
      else this.#known.delete(conversation);
      this.#dispatch();
    };
    // Bound, so that a run inherits nothing from the request that happened to wake the queue.
    this.#dispatch = AsyncResource.bind(() => {
      while (!signal.aborted && this.#running < concurrency) {
        const conversation = this.#ready.take();
        const known = conversation !== undefined && this.#known.get(conversation);
        if (!known) return;
        void run(conversation, known);
      }
    });
    this.#dispatch();
  }
}
