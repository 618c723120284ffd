import { conversationKey, type OwnerRules, reassignment, type StoredTask } from "@bradk/core/spi";
import type { Database, Query } from "./database.js";
import type { Jobs } from "./jobs.js";
import { fromKey, toKey } from "./stored-key.js";

const BATCH = 100;

interface Conversation {
  id: string;
  owner: string;
  job_id: string | null;
}

/**
 * See `Store.reassign`. Each conversation moves whole, under its row's lock, so replicas may do it at once and the next
 * start goes on where a killed one stopped.
 */
export async function reassign<Task extends StoredTask>(db: Database, jobs: Jobs, rules: OwnerRules<Task>) {
  const next = `SELECT id, owner FROM conversations c WHERE unassigned AND id > $1
                AND EXISTS (SELECT FROM tasks WHERE conversation = c.id) = $2 ORDER BY id LIMIT ${BATCH}`;
  for (const hasTasks of [true, false]) {
    for (let after = ""; ; ) {
      const batch = await db.query<Pick<Conversation, "id" | "owner">>(next, [after, hasTasks]);
      const last = batch.at(-1);
      if (!last) break;
      const ownersIfEmpty = new Map<string, string | undefined>();
      for (const key of new Set(hasTasks ? [] : batch.map(({ owner }) => owner))) {
        const name = fromKey(key);
        ownersIfEmpty.set(key, name && (await rules.ofName(name)));
      }
      await db.transaction(async (query) => {
        // One that a replica is running is left for the next start.
        const lock =
          "SELECT id, owner, job_id FROM conversations WHERE id = ANY($1) AND holder IS NULL ORDER BY id FOR UPDATE";
        const locked = await query<Conversation>(lock, [batch.map(({ id }) => id)]);
        const keys = await Promise.all(locked.map((old) => move(query, old, rules, ownersIfEmpty.get(old.owner))));
        const oldJobs = locked.flatMap(({ job_id }, index) => (job_id && keys[index]?.length ? [job_id] : []));
        if (oldJobs.length > 0) await jobs.remove(query, oldJobs);
        const requeue = `UPDATE conversations c SET job_id = gen_random_uuid() WHERE id = ANY($1) AND job_id IS NULL
          AND EXISTS (SELECT FROM tasks WHERE conversation = c.id AND state IN ('submitted', 'working'))
          RETURNING job_id AS id, id AS conversation`;
        jobs.add(query, await query<{ id: string; conversation: string }>(requeue, [keys.flat()]));
      });
      after = last.id;
    }
  }
}

/** Returns the conversations that it wrote. */
async function move<Task extends StoredTask>(
  query: Query,
  old: Conversation,
  rules: OwnerRules<Task>,
  ifEmpty?: string,
) {
  const rows = await query<{ body: string }>("SELECT body FROM tasks WHERE conversation = $1 ORDER BY seq", [old.id]);
  const tasks = rows.map(({ body }): Task => JSON.parse(body));
  const plan = reassignment(tasks, rules, ifEmpty);
  if (!plan) return [];
  const keyFor = (owner: string) => conversationKey(toKey(owner), old.id.slice(old.owner.length + 1));
  for (const owner of plan.owners) {
    query(
      `INSERT INTO conversations (id, owner, updated_at, inherited, memory)
       SELECT $2, $3, updated_at, inherited AND $4, CASE WHEN $5 THEN memory END FROM conversations WHERE id = $1
       ON CONFLICT (id) DO UPDATE SET memory = coalesce(conversations.memory, excluded.memory)`,
      [old.id, keyFor(owner), toKey(owner), owner === plan.heir, plan.keepsMemory],
    );
  }
  for (const task of plan.tasks) {
    const [id, owner] = [toKey(task.id), toKey(task.owner)];
    const values = [id, owner, keyFor(task.owner), JSON.stringify(task)];
    query("UPDATE tasks SET owner = $2, conversation = $3, body = $4 WHERE id = $1", values);
    query(
      `UPDATE receipts r SET owner = $2 WHERE task_id = $1
       AND NOT EXISTS (SELECT FROM receipts WHERE owner = $2 AND message_id = r.message_id)`,
      [id, owner],
    );
  }
  if (plan.tasks.length === tasks.length) query("DELETE FROM conversations WHERE id = $1", [old.id]);
  else {
    const sql = "UPDATE conversations SET memory = NULL, job_id = NULL, inherited = inherited AND NOT $2 WHERE id = $1";
    query(sql, [old.id, plan.owners.includes(plan.heir ?? "")]);
  }
  return [old.id, ...plan.owners.map(keyFor)];
}
