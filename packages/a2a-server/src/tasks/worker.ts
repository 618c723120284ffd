import { BradkError } from "@bradk/core";
import type { Lease } from "@bradk/core/spi";
import { idsOf } from "../observability/task-logger.js";
import { Credentials } from "./credentials.js";
import { Execution, type Workshop } from "./execution.js";
import type { Task } from "./task.js";
import { Turnstile } from "./turnstile.js";

/** A task that has been started this often without getting further may be what kills the process. */
const SUSPECT_ATTEMPTS = 2;

/** Takes tasks from the store and runs them. */
export class Worker {
  readonly credentials = new Credentials();
  readonly #running = new Map<Execution, Promise<void>>();
  readonly #taking = new AbortController();
  readonly #turnstile = new Turnstile();
  #held = 0;
  #suspects: Promise<void> = Promise.resolve();

  constructor(private readonly shop: Workshop) {}

  get running(): number {
    return this.#running.size - this.#held;
  }

  start(): Promise<void> {
    const options = { concurrency: this.shop.config.settings.limits.maxRunningTasks, signal: this.#taking.signal };
    return this.shop.book.store.work((lease) => this.#handle(lease), options);
  }

  stopTaking(): void {
    this.#taking.abort();
  }

  /** Stops every run, and leaves its task in the store for the next process. */
  async release(): Promise<void> {
    for (const execution of this.#running.keys()) execution.release();
    await Promise.allSettled(this.#running.values());
  }

  async #handle(lease: Lease<Task>): Promise<void> {
    const { credentialId, attempts } = lease.task;
    const credential = this.credentials.take(credentialId);
    // Suspects take turns until each gets further, so that the one that kills the process is the only one blamed.
    let cleared = () => {};
    const turn = attempts >= SUSPECT_ATTEMPTS ? this.#suspects : undefined;
    if (turn) {
      const own = new Promise<void>((resolve) => {
        cleared = resolve;
      });
      this.#suspects = turn.then(() => own);
    }
    const execution = new Execution(this.shop, lease, credential, cleared, () => this.#held++);
    const wait = turn ?? this.#turnstile.enter();
    const running = wait ? wait.then(() => execution.run()) : execution.run();
    this.#running.set(execution, running);
    try {
      await running;
    } catch (error) {
      if (BradkError.is(error, "lease_lost")) return;
      const fields = { err: error, ...idsOf(lease.task) };
      this.shop.config.logger.error(fields, "A task could not be stored. It will be tried again.");
      throw error;
    } finally {
      cleared();
      this.#running.delete(execution);
      if (execution.isHeld) this.#held--;
    }
  }
}
