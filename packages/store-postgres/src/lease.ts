import { BradkError } from "@bradk/core";
import { fromRunRow, type Lease, type StoredTask } from "@bradk/core/spi";
import type { Claim } from "./claims.js";
import type { Database, Query } from "./database.js";
import { codeOf, LEASE_LOST } from "./errors.js";
import type { Jobs } from "./jobs.js";
import { toKey } from "./stored-key.js";
import { changeTask, saveSteps } from "./task-rows.js";

/** The lease on a claimed task. Every write starts with the fence, in the same transaction. */
export function leaseOf<Task extends StoredTask>(
  db: Database,
  jobs: Jobs,
  { id, token, inherited, ...row }: Claim & { body: string },
  lost: AbortController,
): Lease<Task> {
  const start = fromRunRow<Task>(row);
  const taskId = start.task.id;
  const fenced = async <T>(whileOpen: boolean, work: (query: Query) => T | Promise<T>): Promise<T> => {
    lost.signal.throwIfAborted();
    const fence = (query: Query) => query("SELECT fence($1, $2, $3)", [id, token, whileOpen]);
    const startedAt = performance.now();
    try {
      const result = await db.transaction((query) => {
        fence(query);
        return work(query);
      });
      // A run acts as soon as its step is stored. If the reply was slow, the lease may have been lost since the commit.
      if (whileOpen && performance.now() - startedAt > db.options.takeoverMs / 2) await fence(db.query);
      return result;
    } catch (error) {
      if (codeOf(error) === LEASE_LOST) lost.abort(error);
      throw error;
    }
  };
  return {
    ...start,
    signal: lost.signal,
    inherited,
    saveSteps: (write) => fenced(true, (query) => saveSteps(query, toKey(taskId), id, write)),
    update: async (change, write = {}) => {
      const { task } = await fenced(!!write.steps?.size, (query) => changeTask(query, jobs, taskId, change, write));
      if (!task) throw new BradkError("lease_lost", "The task has ended.");
      return task;
    },
  };
}
