import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { ENDING_GRACE_MS, isExpired, type Task } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import { isFinal } from "../store/store.js";
import type { TaskRepository } from "./task-repository.js";
import type { TaskStopper } from "./task-stopper.js";

/** How often `sweep` is meant to be called. */
export const SWEEP_MS = 500;
const BATCH = 500;

/** Does what is due by the clock: expires questions, ends what another process left half ended, and applies retention. */
export class Scheduler {
  #sweeping = false;
  /** Infinity while a prune is under way. */
  #nextPruneAt = 0;
  readonly #attending = new Set<string>();

  constructor(
    private readonly repository: TaskRepository,
    private readonly stopper: TaskStopper,
    private readonly refresh: (task: Task) => Promise<unknown>,
    private readonly retention: Settings["persistence"],
    private readonly logger: Logger,
  ) {}

  get isBusy(): boolean {
    return this.#sweeping || this.#attending.size > 0;
  }

  /** Starts on what is due. It waits for none of it: one remote agent that is slow to cancel must not hold up the rest. */
  async sweep(): Promise<void> {
    if (this.#sweeping) return;
    this.#sweeping = true;
    try {
      const now = Date.now();
      for (const task of await this.repository.store.due(now, BATCH)) {
        for (const listener of this.repository.listeners) listener.taskDue?.(task);
        void this.#attend(task);
      }
      if (now >= this.#nextPruneAt) void this.#prune(now);
    } catch (err) {
      this.logger.debug({ err }, "The store could not be asked which tasks are due.");
    } finally {
      this.#sweeping = false;
    }
  }

  async #prune(now: number): Promise<void> {
    const { taskRetention, conversationRetention } = this.retention;
    const before = (seconds: number) => Math.floor(now - seconds * 1000);
    this.#nextPruneAt = Infinity;
    try {
      const cutoffs = { tasksBefore: before(taskRetention), conversationsBefore: before(conversationRetention) };
      await this.repository.store.prune(cutoffs);
    } catch (err) {
      const level = BradkError.is(err, "store_unavailable") ? "debug" : "warn";
      this.logger[level]({ err }, "Retention could not be applied, and will be tried again.");
    }
    this.#nextPruneAt = now + Math.min(taskRetention, conversationRetention, 120) * 500;
  }

  async #attend(task: Task): Promise<void> {
    const { id, contextId, state, ending, cleanup } = task;
    if (this.#attending.has(id)) return;
    this.#attending.add(id);
    try {
      const finishAt = ending && !isFinal(state) ? ending.since + ENDING_GRACE_MS : (cleanup?.at ?? Infinity);
      if (isExpired(task) && !ending) {
        // A worker's question may have been answered there in time.
        await this.refresh(task);
        await this.stopper.expire(id);
      } else if (finishAt <= Date.now()) await this.stopper.finish(task);
    } catch (err) {
      this.logger.warn(
        { err, taskId: id, contextId },
        "A task that is due could not be ended, and will be tried again.",
      );
    } finally {
      this.#attending.delete(id);
    }
  }
}
