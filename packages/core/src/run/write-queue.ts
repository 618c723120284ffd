import type { RunWrite } from "./job.js";

/** Resolves once all the promise callbacks that are ready have run, and before any I/O. */
export const afterMicrotasks = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

/** Makes one write at a time, of all that has gathered by then. After a failure it makes no more. */
export class WriteQueue {
  /** What the next write is to store. */
  next: RunWrite = { steps: new Map(), pieces: [] };
  /** Settles with the last write that was asked for. */
  last: Promise<void> = Promise.resolve();
  #hasNext = false;

  constructor(private readonly write: (write: RunWrite) => Promise<void>) {}

  /** Resolves when a write that starts after this call has ended. */
  flush(): Promise<void> {
    if (this.#hasNext) return this.last;
    this.#hasNext = true;
    this.last = this.last.then(afterMicrotasks).then(() => {
      const write = this.next;
      this.next = { steps: new Map(), pieces: [] };
      this.#hasNext = false;
      return this.write(write);
    });
    this.last.catch(() => {}); // whoever waits for this write or a later one hears of it
    return this.last;
  }
}
