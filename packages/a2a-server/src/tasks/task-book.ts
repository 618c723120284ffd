import { BradkError, type Caller } from "@bradk/core";
import { type Change, isRunnable, type Lease, type Store, type WriteOptions } from "@bradk/core/spi";
import { type Claims, callerOf, withoutSpentClaims } from "./claims.js";
import { Credentials } from "./credentials.js";
import { Hub } from "./hub.js";
import type { Instrument } from "./instrument.js";
import { stamped, type Task } from "./task.js";

/** The same for a task that does not exist and for one that is another caller's. */
export const taskNotFound = () => new BradkError("not_found", "The task was not found.");

/** Every write of a task goes through here, so that each is stamped and whoever watches the task hears of it. */
export class TaskBook {
  readonly hub: Hub;
  /** The whole claims of tasks that are queued or running. */
  readonly claims = new Credentials<Claims>();

  constructor(
    readonly store: Store<Task>,
    private readonly instruments: readonly Instrument[],
  ) {
    this.hub = new Hub(store.broadcast);
  }

  async owned(owner: string, id: string): Promise<Task> {
    const task = await this.store.get(id);
    if (task?.owner !== owner) throw taskNotFound();
    return task;
  }

  /** The caller as the task's run is to see it. */
  callerOf(task: Task): Caller | undefined {
    return callerOf(task, this.claims.get(task.withheldClaims?.id));
  }

  async insert(draft: Task, options: WriteOptions): Promise<Task> {
    const task = stamped(draft);
    await this.store.insert(task, options);
    for (const instrument of this.instruments) instrument.stateChanged?.(task);
    return task;
  }

  update(id: string, change: Change<Task>, options?: WriteOptions): Promise<Task> {
    return this.#write(change, (stamping) => this.store.update(id, stamping, options));
  }

  updateLeased(lease: Lease<Task>, change: Change<Task>, memory?: string): Promise<Task> {
    return this.#write(change, (stamping) => lease.update(stamping, { memory }));
  }

  async #write(change: Change<Task>, write: (change: Change<Task>) => Promise<Task | undefined>): Promise<Task> {
    let before: Task | undefined;
    const task = await write((current) => {
      const next = change(current);
      before = next && current;
      return next && stamped(withoutSpentClaims(next));
    });
    if (!task) throw taskNotFound();
    if (!before) return task;
    if (!isRunnable(task.state)) this.claims.take(before.withheldClaims?.id);
    const moved = before.state !== task.state;
    if (moved) for (const instrument of this.instruments) instrument.stateChanged?.(task);
    if (moved || before.ending !== task.ending || before.needs !== task.needs)
      this.hub.publish(task.id, { type: "changed", task });
    return task;
  }
}
