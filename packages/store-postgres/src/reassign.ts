import { type OwnerRules, type StoredTask, type Unassigned, unassignedBatches } from "@bradk/core/spi";
import type { Database, Query } from "./database.js";
import type { Jobs } from "./jobs.js";
import { DIALECT } from "./stored-key.js";

/**
 * See `Store.reassign`. Each conversation moves whole, under its row's lock, so replicas may do it at once and the next
 * start goes on where a killed one stopped.
 */
export async function reassign<Task extends StoredTask>(db: Database, jobs: Jobs, rules: OwnerRules<Task>) {
  for await (const batch of unassignedBatches(db.query, DIALECT, rules)) {
    await db.transaction(async (query) => {
      // One that a replica is running is left for the next start.
      const lock = "SELECT id, job_id FROM conversations WHERE id = ANY($1) AND holder IS NULL ORDER BY id FOR UPDATE";
      const locked = await query<{ id: string; job_id: string | null }>(lock, [batch.map(({ id }) => id)]);
      const moves = batch.filter((old) => locked.some(({ id }) => id === old.id)).map((old) => move(query, old));
      const written = (await Promise.all(moves)).flat();
      const oldJobs = locked.flatMap(({ id, job_id }) => (job_id && written.includes(id) ? [job_id] : []));
      if (oldJobs.length > 0) await jobs.remove(query, oldJobs);
      const requeue = `UPDATE conversations c SET job_id = gen_random_uuid() WHERE id = ANY($1) AND job_id IS NULL
        AND EXISTS (SELECT FROM tasks WHERE conversation = c.id AND state IN ('submitted', 'working'))
        RETURNING job_id AS id, id AS conversation`;
      jobs.add(query, await query<{ id: string; conversation: string }>(requeue, [written]));
    });
  }
}

/** Returns the conversations that it wrote. */
async function move(query: Query, old: Unassigned): Promise<string[]> {
  const plan = old.plan(await query("SELECT body FROM tasks WHERE conversation = $1 ORDER BY seq", [old.id]));
  if (!plan) return [];
  for (const { id, owner, inherits } of plan.conversations) {
    query(
      `INSERT INTO conversations (id, owner, updated_at, inherited, memory)
       SELECT $2, $3, updated_at, inherited AND $4, CASE WHEN $5 THEN memory END FROM conversations WHERE id = $1
       ON CONFLICT (id) DO UPDATE SET memory = coalesce(conversations.memory, excluded.memory)`,
      [old.id, id, owner, inherits, plan.keepsMemory],
    );
    if (inherits) query("UPDATE conversations SET inherited = false WHERE id = $1", [old.id]);
  }
  for (const { id, owner, conversation, body } of plan.tasks) {
    query("UPDATE tasks SET owner = $2, conversation = $3, body = $4 WHERE id = $1", [id, owner, conversation, body]);
    const sql = `UPDATE receipts r SET owner = $2 WHERE task_id = $1
                 AND NOT EXISTS (SELECT FROM receipts WHERE owner = $2 AND message_id = r.message_id)`;
    query(sql, [id, owner]);
  }
  if (plan.isEmptied) query("DELETE FROM conversations WHERE id = $1", [old.id]);
  else query("UPDATE conversations SET memory = NULL, job_id = NULL WHERE id = $1", [old.id]);
  return [old.id, ...plan.conversations.map(({ id }) => id)];
}
