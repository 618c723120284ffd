import { BradkError } from "@bradk/core";
import { type Change, fromRunRow, type Lease, type LeaseWrite, type StoredTask } from "@bradk/core/spi";
import type { Claim } from "./claims.js";
import type { Database, Query } from "./database.js";
import { codeOf, LEASE_LOST, TASK_CHANGED } from "./errors.js";
import type { Jobs } from "./jobs.js";
import { changeTask, saveSteps, saveTask } from "./task-rows.js";

/** The lease on a claimed task. Every write starts with the fence, in the same transaction. */
export function leaseOf<Task extends StoredTask>(
  db: Database,
  jobs: Jobs,
  { id, token, inherited, version, ...row }: Claim & { body: string },
  lost: AbortController,
): Lease<Task> {
  const start = fromRunRow<Task>(row);
  /** The task as this lease last saw it. Others seldom write it, so a change is first tried on this. */
  let known = { task: start.task, version };
  const fence = (query: Query, whileOpen: boolean) => query("SELECT fence($1, $2, $3)", [id, token, whileOpen]);

  const transaction = <T>(whileOpen: boolean, work: (query: Query) => Promise<T>) =>
    db.transaction((query) => {
      fence(query, whileOpen);
      return work(query);
    });

  /** For work that is one statement, with the fence in it, unless pieces or spending change. */
  const send = <T>({ pieces = [], spent }: LeaseWrite, work: (query: Query) => Promise<T>) =>
    spent?.tokens || spent?.cost || pieces.some(({ add, release }) => add.size > 0 || release?.length)
      ? transaction(false, work)
      : work(db.query);

  /** Undefined when the change has to be made on the row as it is now. */
  async function updateKnown(change: Change<Task>, write: LeaseWrite): Promise<Task | undefined> {
    const { task: before, version } = known;
    const task = await Promise.resolve(before)
      .then(change)
      .catch(() => undefined);
    if (!task) return undefined;
    try {
      known = { task, version: await send(write, (query) => saveTask(query, task, version, { ...write, token })) };
      return task;
    } catch (error) {
      if (codeOf(error) === TASK_CHANGED) return undefined;
      throw error;
    }
  }

  async function updateLocked(change: Change<Task>, write: LeaseWrite): Promise<Task> {
    const work = (query: Query) => changeTask(query, jobs, start.task.id, change, write);
    const { task, version } = await transaction(!!write.steps?.size, work);
    if (!task || !version) throw new BradkError("lease_lost", "The task has ended.");
    known = { task, version: await version };
    return task;
  }

  async function fenced<T>({ steps }: LeaseWrite, write: () => Promise<T>): Promise<T> {
    lost.signal.throwIfAborted();
    const startedAt = performance.now();
    try {
      const result = await write();
      // A run acts as soon as its step is stored. If the reply was slow, the lease may have been lost since the commit.
      if (steps?.size && performance.now() - startedAt > db.options.takeoverMs / 2) await fence(db.query, true);
      return result;
    } catch (error) {
      if (codeOf(error) === LEASE_LOST) lost.abort(error);
      throw error;
    }
  }

  return {
    ...start,
    signal: lost.signal,
    inherited,
    saveSteps: (write) =>
      fenced(write, () => send(write, (query) => saveSteps(query, start.task, { ...write, token }))),
    update: (change, write = {}) =>
      fenced(write, async () => (await updateKnown(change, write)) ?? updateLocked(change, write)),
  };
}
