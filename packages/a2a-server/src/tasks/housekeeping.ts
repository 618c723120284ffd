import { type AgentConfig, BradkError } from "@bradk/core";
import { isFinal } from "@bradk/core/spi";
import { idsOf } from "../observability/task-logger.js";
import { type Endings, EXPIRED } from "./endings.js";
import { ENDING_GRACE_MS, isExpired, type Task } from "./task.js";
import type { TaskBook } from "./task-book.js";

const SWEEP_MS = 500;
const BATCH = 200;

/** Does what is due by the clock: expires questions, ends what another process left half ended, and applies retention. */
export class Housekeeping {
  #timer: NodeJS.Timeout | undefined;
  #sweeping = false;
  #pruning = false;
  #prunedAt = 0;
  readonly #attending = new Set<string>();

  constructor(
    private readonly book: TaskBook,
    private readonly endings: Endings,
    private readonly config: AgentConfig,
  ) {}

  start(): void {
    this.#timer = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async #sweep(): Promise<void> {
    if (this.#sweeping) return;
    this.#sweeping = true;
    try {
      const now = Date.now();
      // Not awaited: one remote agent that is slow to cancel must not hold up the rest.
      for (const task of await this.book.store.due(now, BATCH)) void this.#attend(task);
      void this.#prune(now);
    } catch (error) {
      this.config.logger.debug({ err: error }, "Housekeeping could not reach the store.");
    } finally {
      this.#sweeping = false;
    }
  }

  /** It runs beside the sweeps, since on a large store it takes a while. */
  async #prune(now: number): Promise<void> {
    const { taskRetention, conversationRetention } = this.config.settings.persistence;
    if (this.#pruning || now - this.#prunedAt < Math.min(taskRetention, conversationRetention, 120) * 500) return;
    this.#pruning = true;
    this.#prunedAt = now;
    const before = (seconds: number) => Math.floor(now - seconds * 1000);
    try {
      await this.book.store.prune({
        tasksBefore: before(taskRetention),
        conversationsBefore: before(conversationRetention),
      });
    } catch (err) {
      const level = BradkError.is(err, "store_unavailable") ? "debug" : "warn";
      this.config.logger[level]({ err }, "Retention could not be applied, and will be tried again.");
    } finally {
      this.#pruning = false;
    }
  }

  async #attend(due: Task): Promise<void> {
    if (this.#attending.has(due.id)) return;
    this.#attending.add(due.id);
    try {
      const expired = isExpired(due) && !due.ending;
      const task = expired ? await this.endings.doom(due.id, EXPIRED, isExpired) : due;
      const abandoned =
        task.ending && !isFinal(task.state) && (expired || task.ending.since + ENDING_GRACE_MS <= Date.now());
      if (abandoned || (task.cleanup?.at ?? Infinity) <= Date.now()) await this.endings.finish(task);
    } catch (error) {
      this.config.logger.warn({ err: error, ...idsOf(due) }, "Housekeeping failed for a task, and will try again.");
    } finally {
      this.#attending.delete(due.id);
    }
  }
}
