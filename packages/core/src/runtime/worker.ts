import { packedBytes } from "../codec/packer.js";
import { BradkError } from "../errors.js";
import type { Task } from "../run/task.js";
import { CHECKPOINT_KEY } from "../store/checkpoint-entry.js";
import type { Lease } from "../store/store.js";
import { ByteBudget } from "./byte-budget.js";
import { Execution, type ExecutionDeps } from "./execution.js";
import { StartThrottle } from "./start-throttle.js";
import { bytesApart } from "./task-content.js";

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
  readonly #bytes: ByteBudget;

  constructor(private readonly deps: ExecutionDeps) {
    this.#bytes = new ByteBudget(deps.limits.maxBytesInFlight);
  }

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
    const bytes = bytesToLoad(lease);
    const execution = new Execution(this.deps, lease, (held) => {
      cleared();
      if (!held) return;
      this.#held.add(execution);
      this.#bytes.release(bytes);
    });
    const running = this.#run(execution, turn, bytes, lease.task.owner);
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
      if (!this.#held.delete(execution)) this.#bytes.release(bytes);
    }
  }

  async #run(execution: Execution, turn: Promise<void> | undefined, bytes: number, owner: string): Promise<void> {
    await turn;
    await this.#bytes.take(bytes, owner);
    await this.#throttle.enter(owner);
    await execution.run();
  }
}

/** About how much a run loads: its input, the last reply and the conversation, or else the checkpoints that have them. */
function bytesToLoad({ task: { messages }, memory = "", steps }: Lease<Task>): number {
  const bytesIn = (texts: string[]) =>
    [...new Set(texts.flatMap((text) => text.split("\n")))].map(packedBytes).reduce((a, b) => a + b, 0);
  const checkpoints = [...steps].flatMap(([key, text]) => (key.startsWith(CHECKPOINT_KEY) ? text : []));
  return Math.max(bytesIn(checkpoints), bytesApart([messages[0], ...messages.slice(1).slice(-1)]) + bytesIn([memory]));
}
