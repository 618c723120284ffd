import { IS_STEP, type RunRow } from "@bradk/core/spi";
import type { Database } from "./database.js";
import { firstRunnable, type Jobs } from "./jobs.js";

/** A conversation that this replica holds, with its first runnable task. One with no such task has no body. */
export interface Claim extends Omit<RunRow, "body"> {
  id: string;
  token: string;
  body: string | null;
  /** Of the task's row. */
  version: string;
  inherited: boolean;
}

const EVICTION_BATCH = 1000;

/** Turns jobs into leases and back. A job and its conversation's row always change in one transaction. */
export class Claims {
  constructor(
    private readonly db: Database,
    private readonly jobs: Jobs,
  ) {}

  /** Leases up to `limit` conversations to `replica`. A job whose task prefers another live replica goes to that one. */
  take(replica: string, limit: number): Promise<{ claims: Claim[]; more: boolean; assignedElsewhere: boolean }> {
    return this.db.transaction(async (query) => {
      const taken = await this.jobs.take(query, limit);
      const assign = `UPDATE conversations c SET turn = NULL, holder = coalesce(
          (SELECT r.id FROM replicas r WHERE r.id = (${firstRunnable("home")}) AND accepting AND died_at IS NULL), $1)
        WHERE id = ANY($2) RETURNING holder`;
      const [assigned, mine] = await Promise.all([
        taken.length > 0 ? query<{ holder: string }>(assign, [replica, taken]) : [],
        query<{ id: string }>(
          `SELECT id FROM conversations WHERE holder = $1 AND (token IS NULL) = true
             AND EXISTS (SELECT FROM replicas WHERE id = $1 AND died_at IS NULL) LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED`,
          [replica, limit],
        ),
      ]);
      // A statement of its own, so that it sees all that was committed before the rows were locked.
      const start = `UPDATE conversations c SET token = gen_random_uuid(), task_id = (${firstRunnable("id")})
        WHERE id = ANY($1) RETURNING id, token, memory, inherited, (SELECT body FROM tasks t WHERE t.id = c.task_id),
          (SELECT xmin FROM tasks t WHERE t.id = c.task_id) AS version,
          (SELECT json_agg(json_build_object('key', key, 'value', value)) FROM steps s 
             WHERE s.task_id = c.task_id AND ${IS_STEP}) AS steps`;
      return {
        claims: mine.length > 0 ? await query<Claim>(start, [mine.map(({ id }) => id)]) : [],
        more: taken.length === limit || mine.length === limit,
        assignedElsewhere: assigned.some(({ holder }) => holder !== replica),
      };
    });
  }

  /** Ends these leases, unless another replica has taken them. Returns whether any of their conversations has more work. */
  async release(leases: { id: string; token: string }[]): Promise<boolean> {
    const values = [leases.map(({ id }) => id), leases.map(({ token }) => token)];
    return (await this.#releaseWhere("id = ANY($1) AND token = ANY($2) FOR NO KEY UPDATE", values)).queued;
  }

  /** Releases what `replica` holds but does not run: a lease whose commit's reply was lost, or one not yet started. */
  async releaseIdle(replica: string, running: string[], alsoUnstarted: boolean): Promise<boolean> {
    const clause =
      "holder = $1 AND CASE WHEN token IS NULL THEN $3 ELSE token <> ALL($2) END FOR NO KEY UPDATE SKIP LOCKED";
    return (await this.#releaseWhere(clause, [replica, running, alsoUnstarted])).queued;
  }

  /** Takes every lease from the replicas that were declared dead, and then forgets them. */
  async evictDead(): Promise<void> {
    // A frozen process may hold row locks, even in mid-statement where no timeout applies.
    await this.db.query(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN replicas ON application_name = session
       WHERE backend_start < died_at AND datname = current_database() AND usename = current_user AND session <> $1`,
      [this.db.session],
    );
    const dead = "SELECT id FROM replicas WHERE died_at IS NOT NULL";
    const clause = `holder IN (${dead}) LIMIT ${EVICTION_BATCH} FOR NO KEY UPDATE SKIP LOCKED`;
    while ((await this.#releaseWhere(clause, [])).count === EVICTION_BATCH);
    await this.db.query(
      `DELETE FROM replicas WHERE id IN
         (${dead} AND NOT EXISTS (SELECT FROM conversations WHERE holder = replicas.id) FOR UPDATE SKIP LOCKED)`,
    );
  }

  #releaseWhere(clause: string, values: unknown[]): Promise<{ count: number; queued: boolean }> {
    return this.db.transaction(async (query) => {
      const select = `SELECT id, job_id FROM conversations WHERE ${clause}`;
      const held = await query<{ id: string; job_id: string }>(select, values);
      if (held.length === 0) return { count: 0, queued: false };
      const ids = held.map(({ id }) => id);
      const clear = "UPDATE conversations SET holder = NULL, token = NULL, task_id = NULL, job_id = NULL";
      query(`${clear} WHERE id = ANY($1)`, [ids]);
      const [queued] = await Promise.all([this.jobs.enqueue(query, ids), this.jobs.remove(query, held)]);
      return { count: held.length, queued };
    });
  }
}
