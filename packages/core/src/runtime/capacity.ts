import { BradkError } from "../errors.js";
import type { Settings } from "../settings/settings.js";
import { OPEN_STATES } from "../store/store.js";
import type { TaskRepository } from "./task-repository.js";

const AWAKE_STATES = OPEN_STATES.filter((state) => state !== "sleeping");
const RECOUNT_MS = 1000;

/** The caps on all of the agent's open tasks, whoever they belong to. */
export class Capacity {
  #inserting = 0;
  /** There may be very many, so while they are far from their cap they are not counted for each new task. */
  #sleeping = { count: 0, at: -Infinity };

  /** `running` is how many tasks this process runs. */
  constructor(
    private readonly repository: Pick<TaskRepository, "store" | "events">,
    private readonly limits: Settings["limits"],
    private readonly running: () => number,
  ) {}

  /** Calls `insert` if there is room for one more task, and otherwise throws `overloaded`. */
  async withRoom<T>(insert: () => Promise<T>): Promise<T> {
    const ahead = this.#inserting++;
    try {
      await this.#check(ahead);
      return await insert();
    } finally {
      this.#inserting--;
    }
  }

  async #check(ahead: number): Promise<void> {
    const { maxRunningTasks, maxQueuedTasks, maxWaitingTasks, maxSleepingTasks } = this.limits;
    const { store, events } = this.repository;
    const now = performance.now();
    const recounts = now > this.#sleeping.at + RECOUNT_MS || this.#sleeping.count + 1000 > maxSleepingTasks;
    if (recounts) this.#sleeping.at = now;
    const { submitted, working, waiting, sleeping } = await store.count(recounts ? OPEN_STATES : AWAKE_STATES);
    if (recounts) this.#sleeping.count = sleeping;
    const running = events.shared ? Math.min(working, this.running()) : working;
    if (ahead + submitted + running >= maxRunningTasks + maxQueuedTasks) {
      const limit = `max-running-tasks is ${maxRunningTasks} and max-queued-tasks is ${maxQueuedTasks}`;
      throw new BradkError("overloaded", `The agent has too many tasks (${limit}). Try again shortly.`);
    }
    const tooMany = (what: string, limit: string) =>
      new BradkError("overloaded", `Too many tasks ${what} (${limit}). Try again later.`);
    if (waiting >= maxWaitingTasks) throw tooMany("wait for a reply", `max-waiting-tasks is ${maxWaitingTasks}`);
    if (this.#sleeping.count >= maxSleepingTasks)
      throw tooMany("are asleep", `max-sleeping-tasks is ${maxSleepingTasks}`);
  }
}
