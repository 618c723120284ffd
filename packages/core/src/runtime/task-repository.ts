import { Packer } from "../codec/packer.js";
import { billOf, ENDING_GRACE_MS, type Task } from "../run/task.js";
import {
  type Change,
  type InsertOptions,
  isFinal,
  isWaiting,
  type Lease,
  type LeaseWrite,
  type Store,
  type WriteOptions,
} from "../store/store.js";
import { taskNotFound } from "./authorize.js";
import type { RuntimeListener } from "./listener.js";
import { isBareName, isProgramOwner, roleInbox } from "./sender.js";
import { withContentApart } from "./task-content.js";
import { TaskEventBus } from "./task-event-bus.js";
import { wakeTimeOf } from "./waking.js";
import { deliveryTimes, withNotices } from "./webhooks.js";

/** Options of a `TaskRepository`. */
export interface RepositoryOptions {
  /** A task's content is never set apart, and need not be JSON. */
  keepsWhole?: boolean;
  /** With this, each caller's spending is counted, in periods of that many seconds. */
  spendingPeriod?: number;
}

/** Every write of a task goes through here, so that whoever watches or listens hears of it. */
export class TaskRepository {
  readonly events: TaskEventBus;
  readonly listeners: RuntimeListener[] = [];
  readonly packer: Packer;

  /** `store` is for reading. */
  constructor(
    readonly store: Store<Task>,
    private readonly options: RepositoryOptions = {},
  ) {
    this.packer = new Packer((hashes) => store.pieces(hashes));
    this.events = new TaskEventBus(store);
  }

  async insert(draft: Task, options: InsertOptions): Promise<Task> {
    const add = new Map<string, string>();
    const task = this.#prepare(draft, undefined, add);
    await this.store.insert(task, { ...options, pieces: [{ holder: "task", add }] });
    for (const listener of this.listeners) {
      listener.written?.(task);
      listener.stateChanged?.(task);
    }
    return task;
  }

  update(id: string, change: Change<Task>, options?: WriteOptions): Promise<Task> {
    return this.#write(change, (prepared, own) => this.store.update(id, prepared, { ...options, ...own }));
  }

  updateLeased(lease: Lease<Task>, change: Change<Task>, write: LeaseWrite = {}): Promise<Task> {
    const { pieces = [] } = write;
    return this.#write(change, (prepared, own) =>
      lease.update(prepared, { ...write, ...own, pieces: [...pieces, ...own.pieces] }),
    );
  }

  #prepare(task: Task, before: Task | undefined, pieces: Map<string, string>): Task {
    return prepareWrite(this.options.keepsWhole ? task : withContentApart(task, before, this.packer, pieces));
  }

  async #write(change: Change<Task>, write: (change: Change<Task>, own: Extras) => Promise<Task | undefined>) {
    let before: Task | undefined;
    const add = new Map<string, string>();
    const { spendingPeriod } = this.options;
    const at = Date.now();
    const spent = spendingPeriod ? { tokens: 0, cost: 0, at, resetsAt: at + spendingPeriod * 1000 } : undefined;
    const prepared: Change<Task> = (current) => {
      const next = change(current);
      before = next && current;
      add.clear();
      if (spent && next) Object.assign(spent, spentBetween(current, next));
      return next && this.#prepare(next, current, add);
    };
    const task = await write(prepared, { pieces: [{ holder: "task", add }], spent });
    if (!task) throw taskNotFound();
    if (!before) return task;
    const moved = before.state !== task.state;
    for (const listener of this.listeners) {
      listener.written?.(task, before);
      if (moved) listener.stateChanged?.(task, before);
      if ((task.dueAt ?? Infinity) <= Date.now()) listener.taskDue?.(task);
    }
    if (moved || before.ending !== task.ending || before.needs !== task.needs)
      this.events.publish(task.id, { type: "changed", task });
    return task;
  }
}

/** What is stored beside a task. Its change fills it in. */
type Extras = Required<Pick<WriteOptions, "pieces">> & Pick<WriteOptions, "spent">;

function spentBetween(before: Task, after: Task) {
  const [from, to] = [billOf(before), billOf(after)];
  return { tokens: to.total.totalTokens - from.total.totalTokens, cost: (to.cost ?? 0) - (from.cost ?? 0) };
}

/** The task as it is to be written: its next revision, what its webhooks are owed, and when it next needs attention. */
function prepareWrite(draft: Task): Task {
  const task = withNotices(withoutSpentClaims(draft));
  const times = [
    isWaiting(task.state) ? task.pause?.expiresAt : undefined,
    task.ending && !isFinal(task.state) ? task.ending.since + ENDING_GRACE_MS : undefined,
    task.cleanup?.at,
    ...deliveryTimes(task),
    ...(task.untold ?? []).map(({ nextTryAt }) => nextTryAt),
  ].filter((time) => time !== undefined);
  const role = task.pause?.question.by;
  return {
    ...task,
    revision: task.revision + 1,
    dueAt: times.length > 0 ? Math.ceil(Math.min(...times)) : undefined,
    wakeAt: wakeTimeOf(task),
    inbox: role !== undefined ? roleInbox(role) : isProgramOwner(task.owner) ? "" : undefined,
    events: isFinal(task.state) && !task.keepsSteps ? undefined : task.events,
  };
}

/**
 * An ended task keeps no claims, unless it is from format 1 and they are what tells whose it is. One that may be retried
 * keeps their names, so that a run which reads one asks the caller for it.
 */
function withoutSpentClaims(task: Task): Task {
  const { state, caller, owner, keepsSteps, withheldClaims } = task;
  if (!isFinal(state) || !caller?.claims || isBareName(owner)) return task;
  const { claims, ...rest } = caller;
  const names = [...Object.keys(claims), ...(withheldClaims?.names ?? [])];
  return { ...task, caller: rest, withheldClaims: keepsSteps ? { id: "", names } : undefined };
}
