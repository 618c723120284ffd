import { type OwnerRules, type StoredTask, TASKS_TO_MOVE, unassignedBatches } from "@bradk/core/spi";
import type { Database } from "./database.js";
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
      const moves = batch
        .filter((old) => locked.some(({ id }) => id === old.id))
        .map(async (old) => old.move(await query(TASKS_TO_MOVE, [old.id]), query));
      const written = (await Promise.all(moves)).flat();
      const moved = locked.filter(({ id }) => written.includes(id));
      await jobs.remove(query, moved);
      await jobs.enqueue(query, written);
    });
  }
}
