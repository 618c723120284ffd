import { BradkError } from "../errors.js";
import type { Task } from "../run/task.js";
import type { Lease } from "../store/store.js";
import { Execution, type ExecutionDeps } from "./execution.js";
import { StartThrottle } from "./start-throttle.js";

/** A task that has been started this often without getting further may be what kills the process. */
const CRASH_LOOP_ATTEMPTS = 2;

/** Takes tasks from the store and runs them. */
export class Worker {
  readonly #running = new Map<Execution, Promise<void>>();
  readonly #taking = new AbortController();
  readonly #throttle = new StartThrottle();
  /** Those whose task only waits for a rollback. */
  readonly #held = new Set<Execution>();
  #crashLoopQueue: Promise<void> = Promise.resolve();

  constructor(private readonly deps: ExecutionDeps) {}

  get running(): number {
    return this.#running.size - this.#held.size;
  }

  start(): Promise<void> {
    const options = { concurrency: this.deps.limits.maxRunningTasks, signal: this.#taking.signal };
    return this.deps.repository.store.work((lease) => this.#handle(lease), options);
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
    // Such tasks start one at a time, until each gets further, so that only the one that crashes uses up its attempts.
    let cleared = () => {};
    const turn = lease.task.attempts >= CRASH_LOOP_ATTEMPTS ? this.#crashLoopQueue : undefined;
    if (turn) {
      this.#crashLoopQueue = new Promise((resolve) => {
        cleared = resolve;
      });
    }
    const execution = new Execution(this.deps, lease, (held) => {
      cleared();
      if (held) this.#held.add(execution);
    });
    const wait = turn ?? this.#throttle.enter();
    const running = wait ? wait.then(() => execution.run()) : execution.run();
    this.#running.set(execution, running);
    try {
      await running;
    } catch (error) {
      if (BradkError.is(error, "lease_lost")) return;
      this.deps.loggerFor(lease.task).error({ err: error }, "A task could not be stored. It will be tried again.");
      throw error;
    } finally {
      cleared();
      this.#running.delete(execution);
      this.#held.delete(execution);
    }
  }
}
