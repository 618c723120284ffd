import { Packer } from "../codec/packer.js";
import { BradkError } from "../errors.js";
import { ENDING_GRACE_MS, type Task } from "../run/task.js";
import {
  type Change,
  isFinal,
  isWaiting,
  type Lease,
  type LeaseWrite,
  type PieceChange,
  type Store,
  type WriteOptions,
} from "../store/store.js";
import type { RuntimeListener } from "./listener.js";
import { isBareName } from "./sender.js";
import { withContentApart } from "./task-content.js";
import { TaskEventBus } from "./task-event-bus.js";
import { deliveryTimes, withNotices } from "./webhooks.js";

/** The same for a task that does not exist and for one that is another caller's. */
export const taskNotFound = () => new BradkError("not_found", "The task was not found.");

/** Every write of a task goes through here, so that whoever watches or listens hears of it. */
export class TaskRepository {
  readonly events: TaskEventBus;
  readonly listeners: RuntimeListener[] = [];
  readonly packer: Packer;

  /** `store` is for reading. With `keepsWhole`, a task's content is never set apart, and need not be JSON. */
  constructor(
    readonly store: Store<Task>,
    private readonly keepsWhole = false,
  ) {
    this.packer = new Packer((hashes) => store.pieces(hashes));
    this.events = new TaskEventBus(store);
  }

  async insert(draft: Task, options: WriteOptions): Promise<Task> {
    const add = new Map<string, string>();
    const task = this.#prepare(draft, undefined, add);
    await this.store.insert(task, { ...options, pieces: [{ holder: "task", add }] });
    for (const listener of this.listeners) listener.stateChanged?.(task);
    return task;
  }

  update(id: string, change: Change<Task>, options?: WriteOptions): Promise<Task> {
    return this.#write(change, (prepared, own) => this.store.update(id, prepared, { ...options, pieces: [own] }));
  }

  updateLeased(lease: Lease<Task>, change: Change<Task>, write: LeaseWrite = {}): Promise<Task> {
    const { pieces = [] } = write;
    return this.#write(change, (prepared, own) => lease.update(prepared, { ...write, pieces: [...pieces, own] }));
  }

  #prepare(task: Task, before: Task | undefined, pieces: Map<string, string>): Task {
    return prepareWrite(this.keepsWhole ? task : withContentApart(task, before, this.packer, pieces));
  }

  async #write(change: Change<Task>, write: (change: Change<Task>, own: PieceChange) => Promise<Task | undefined>) {
    let before: Task | undefined;
    const add = new Map<string, string>();
    const prepared: Change<Task> = (current) => {
      const next = change(current);
      before = next && current;
      add.clear();
      return next && this.#prepare(next, current, add);
    };
    const task = await write(prepared, { holder: "task", add });
    if (!task) throw taskNotFound();
    if (!before) return task;
    const moved = before.state !== task.state;
    for (const listener of this.listeners) {
      if (moved) listener.stateChanged?.(task, before);
      if ((task.dueAt ?? Infinity) <= Date.now()) listener.taskDue?.(task);
    }
    if (moved || before.ending !== task.ending || before.needs !== task.needs)
      this.events.publish(task.id, { type: "changed", task });
    return task;
  }
}

/** The task as it is to be written: its next revision, what its webhooks are owed, and when it next needs attention. */
function prepareWrite(draft: Task): Task {
  const task = withNotices(withoutSpentClaims(draft));
  const times = [
    isWaiting(task.state) ? task.pause?.expiresAt : undefined,
    task.ending && !isFinal(task.state) ? task.ending.since + ENDING_GRACE_MS : undefined,
    task.cleanup?.at,
    ...deliveryTimes(task),
  ].filter((time) => time !== undefined);
  return { ...task, revision: task.revision + 1, dueAt: times.length > 0 ? Math.ceil(Math.min(...times)) : undefined };
}

/** An ended task keeps no claims, unless it is from format 1 and they are what tells whose it is. */
function withoutSpentClaims(task: Task): Task {
  if (!isFinal(task.state) || !task.caller?.claims || isBareName(task.owner)) return task;
  return { ...task, caller: { name: task.caller.name }, withheldClaims: undefined };
}
