import { BradkError } from "@bradk/core";
import { fromRunRow, type Lease, type StoredTask, toColumn } from "@bradk/core/spi";
import type { Claim } from "./claims.js";
import type { Database, Query } from "./database.js";
import { codeOf, LEASE_LOST } from "./errors.js";
import { FencedSaver } from "./fenced-saver.js";
import type { Jobs } from "./jobs.js";
import { toKey } from "./stored-key.js";
import { changeTask } from "./task-rows.js";

/** The lease on a claimed task. Every write starts with the fence, in the same transaction. */
export function leaseOf<Task extends StoredTask>(
  db: Database,
  jobs: Jobs,
  { id, token, inherited, ...row }: Claim & { body: string },
  lost: AbortController,
): Lease<Task> {
  const start = fromRunRow<Task>(row);
  const taskId = start.task.id;
  // One write at a time: they keep their order, and a task takes at most one of the pool's connections.
  let last: Promise<unknown> = Promise.resolve();
  const fenced = <T>(whileOpen: boolean, work: (query: Query) => T | Promise<T>): Promise<T> => {
    const write = last.then(async () => {
      lost.signal.throwIfAborted();
      const fence = (query: Query) => query("SELECT fence($1, $2, $3)", [id, token, whileOpen]);
      let sentAt = 0;
      const result = await db.transaction((query) => {
        sentAt = performance.now();
        fence(query);
        return work(query);
      });
      // A run acts as soon as its step is stored. If the reply was slow, the lease may have been lost since the commit.
      if (whileOpen && performance.now() - sentAt > db.options.takeoverMs / 2) await fence(db.query);
      return result;
    });
    last = write.catch((error) => codeOf(error) === LEASE_LOST && lost.abort(error));
    return write;
  };
  const upsert =
    "INSERT INTO steps VALUES ($1, $2, $3) ON CONFLICT (task_id, key) DO UPDATE SET value = excluded.value";
  return {
    ...start,
    signal: lost.signal,
    inherited,
    checkpointer: new FencedSaver(db.options.schema, db.query, (work) => fenced(true, work)),
    saveStep: (key, value) =>
      fenced(true, (query) => void query(upsert, [toKey(taskId), toColumn(key), toColumn(value)])),
    update: async (change, { memory } = {}) => {
      const { task } = await fenced(false, (query) => changeTask(query, jobs, taskId, change, { memory }));
      if (!task) throw new BradkError("lease_lost", "The task has ended.");
      return task;
    },
  };
}
