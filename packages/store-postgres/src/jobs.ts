import PgBoss from "pg-boss";
import type { Query } from "./database.js";

const QUEUE = "conversations";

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

  /** It need not be awaited: a failure fails the transaction. */
  add(query: Query, jobs: { id: string; conversation: string }[]): void {
    if (jobs.length === 0) return;
    const rows = jobs.map(({ id, conversation }) => ({ id, name: QUEUE, data: { conversation } }));
    this.#boss.insert(rows, { db: asBossDb(query) }).catch(() => {});
  }

  /** Takes the oldest jobs that nobody has, and returns their conversations. */
  async take(query: Query, batchSize: number): Promise<string[]> {
    const options = { batchSize, priority: false, ignoreStartAfter: true, db: asBossDb(query) };
    const jobs = await this.#boss.fetch<{ conversation: string }>(QUEUE, options);
    return jobs.map(({ data }) => data.conversation);
  }

  async remove(query: Query, ids: string[]): Promise<void> {
    await this.#boss.deleteJob(QUEUE, ids, { db: asBossDb(query) });
  }
}
