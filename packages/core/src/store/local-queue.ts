import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import type { WorkOptions } from "./store.js";

const RETRY_MS = 500;

/** Hands out the work of a store that only one process uses: one task of a conversation at a time. */
export class LocalQueue {
  readonly #ready = new Set<string>();
  readonly #busy = new Set<string>();
  #dispatch = () => {};

  /** Says that a conversation may have a runnable task. */
  wake(conversation: string): void {
    this.#ready.add(conversation);
    queueMicrotask(this.#dispatch);
  }

  /** `runNext` runs the conversation's first runnable task, and returns false if it has none. */
  start(runNext: (conversation: string) => Promise<boolean>, { concurrency, signal }: WorkOptions): void {
    const run = async (conversation: string) => {
      // It stays busy while it waits, or a write of the failed run's own would wake it at once.
      const again = await runNext(conversation).catch(() => delay(RETRY_MS, true, { ref: false }));
      this.#busy.delete(conversation);
      if (again) this.#ready.add(conversation);
      this.#dispatch();
    };
    // Bound, so that a run inherits nothing from the request that happened to wake the queue.
    this.#dispatch = AsyncResource.bind(() => {
      for (const conversation of this.#ready) {
        if (signal.aborted || this.#busy.size >= concurrency) return;
        if (this.#busy.has(conversation)) continue;
        this.#ready.delete(conversation);
        this.#busy.add(conversation);
        void run(conversation);
      }
    });
    this.#dispatch();
  }
}
