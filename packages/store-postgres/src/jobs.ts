import PgBoss from "pg-boss";
import type { Query } from "./database.js";

const QUEUE = "conversations";

/** The SQL that selects from the first runnable task of the conversation `c`. */
export const firstRunnable = (column: string) =>
  `SELECT ${column} FROM tasks WHERE conversation = c.id AND NOT ended AND state IN ('submitted', 'working') ORDER BY seq LIMIT 1`;

const asBossDb = (query: Query): PgBoss.Db => ({
  executeSql: async (sql, values) => ({ rows: await query(sql, values) }),
});

/** pg-boss's own supervision is off: it would expire a job by its age, where we go by its holder's heartbeat. */
const newBoss = (query: Query, schema: string) =>
  new PgBoss({ db: asBossDb(query), schema, supervise: false, schedule: false });

/** Creates pg-boss's tables and our queue. */
export async function installJobs(query: Query, schema: string): Promise<void> {
  const boss = await newBoss(query, schema).start();
  await boss.createQueue(QUEUE);
  await boss.stop({ graceful: false });
}

/** The queue, which is pg-boss. A job says that a conversation has work. Each call joins the caller's transaction. */
export class Jobs {
  readonly #boss: PgBoss;

  constructor(query: Query, schema: string) {
    this.#boss = newBoss(query, schema);
  }

  /**
   * Adds a job for each of these locked conversations that has work and no job. Returns whether it added any. Its turn
   * is the one after its owner's last in the queue, or else the one that is being served, so owners take turns.
   */
  async enqueue(query: Query, conversations: string[]): Promise<boolean> {
    const sql = `UPDATE conversations SET job_id = gen_random_uuid(), turn = next.turn FROM (
        SELECT id AS conversation, row_number() OVER (PARTITION BY owner) + coalesce(
          (SELECT max(turn) FROM conversations WHERE owner = c.owner AND turn IS NOT NULL),
          (SELECT min(turn) - 1 FROM conversations WHERE turn IS NOT NULL), -1) AS turn
        FROM conversations c WHERE id = ANY($1) AND job_id IS NULL AND (${firstRunnable("true")})) next
      WHERE id = ANY($1) AND id = next.conversation RETURNING id, job_id, next.turn::integer`;
    const rows = await query<{ id: string; job_id: string; turn: number }>(sql, [conversations]);
    const jobs = rows.map(({ id, job_id, turn }) => ({
      id: job_id,
      name: QUEUE,
      priority: -turn,
      data: { conversation: id },
    }));
    // It goes out with the commit, which its failure would fail.
    if (jobs.length > 0) this.#boss.insert(jobs, { db: asBossDb(query) }).catch(() => {});
    return jobs.length > 0;
  }

  /** Takes the next jobs that nobody has, and returns their conversations. */
  async take(query: Query, batchSize: number): Promise<string[]> {
    const options = { batchSize, ignoreStartAfter: true, db: asBossDb(query) };
    const jobs = await this.#boss.fetch<{ conversation: string }>(QUEUE, options);
    return jobs.map(({ data }) => data.conversation);
  }

  /** Removes the jobs of these conversations. */
  async remove(query: Query, conversations: { job_id: string | null }[]): Promise<void> {
    const ids = conversations.flatMap(({ job_id }) => job_id ?? []);
    if (ids.length > 0) await this.#boss.deleteJob(QUEUE, ids, { db: asBossDb(query) });
  }
}
