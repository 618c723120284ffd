import type { Cutoffs } from "@bradk/core/spi";
import type { Database } from "./database.js";
import { prunePieces } from "./pieces.js";

const BATCH = 500;

/** Applies retention in short transactions. Rows that are in use are left for next time, so replicas may do it at once. */
export async function prune(db: Database, { tasksBefore, conversationsBefore }: Cutoffs): Promise<void> {
  /** The condition is checked again once the rows are locked, to see a task that was inserted in between. */
  const sweep = async (action: string, table: string, condition: string, before: number) => {
    const part = () =>
      db.transaction(async (query) => {
        const cutoff = Math.ceil(before);
        const sql = `SELECT id FROM ${table} WHERE ${condition} LIMIT ${BATCH} FOR UPDATE SKIP LOCKED`;
        const ids = (await query<{ id: string }>(sql, [cutoff])).map(({ id }) => id);
        if (ids.length > 0) query(`${action} WHERE ${condition} AND id = ANY($2)`, [cutoff, ids]);
        return ids.length;
      });
    while ((await part()) === BATCH);
  };
  const noTask = "NOT EXISTS (SELECT FROM tasks WHERE conversation = conversations.id";
  await sweep("DELETE FROM tasks", "tasks", "ended AND updated_at < $1 AND due_at IS NULL", tasksBefore);
  await sweep(
    "UPDATE conversations SET memory = NULL",
    "conversations",
    `(memory IS NULL) = false AND updated_at < $1 AND ${noTask} AND NOT ended)`,
    conversationsBefore,
  );
  await sweep(
    "DELETE FROM conversations",
    "conversations",
    `(memory IS NULL) = true AND updated_at < $1 AND job_id IS NULL AND ${noTask})`,
    Math.max(tasksBefore, conversationsBefore),
  );
  await prunePieces(db);
}
