import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "@bradk/core";
import type pg from "pg";
import type { Database } from "./database.js";
import { storeError } from "./errors.js";

/** What a heartbeat reports. */
export interface HeartbeatEvents {
  /** A new connection, which is to be used for notifications too. */
  onConnect(client: pg.Client): Promise<void>;
  /** The others have declared this replica dead. Its leases are gone, and it goes on under a new id. */
  onEvicted(): void;
  /** After each beat; `anyDead` says that some replica is waiting to be evicted. */
  onBeat(anyDead: boolean): void;
}

/**
 * A replica is declared dead after $3 ms of silence, but only by one whose own beats have been steady for half of that.
 * After a gap it waits for all of it, so when the database comes back everyone has time to report in. All times are the
 * database's.
 */
const BEAT = `
  WITH me AS (
    UPDATE replicas SET seen_at = now(), accepting = $2,
      steady_since = CASE WHEN seen_at < now() - $3 * interval '0.5 ms'
        THEN now() + $3 * interval '0.5 ms' ELSE steady_since END
    WHERE id = $1 AND died_at IS NULL RETURNING steady_since),
  silent AS (
    UPDATE replicas SET died_at = now() WHERE id IN (
      SELECT id FROM replicas WHERE id <> $1 AND died_at IS NULL AND seen_at < now() - $3 * interval '1 ms'
        AND (SELECT steady_since FROM me) <= now() - $3 * interval '0.5 ms' FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id)
  SELECT EXISTS (SELECT FROM me) AS alive, (SELECT count(*)::int FROM silent) AS declared,
    EXISTS (SELECT FROM replicas WHERE died_at IS NOT NULL) AS dead`;

/** Tells the other replicas that this one lives, on a connection of its own so that a busy pool cannot silence it. */
export class Heartbeat {
  /** This replica's id. */
  id = randomUUID();
  /** Whether it takes new work. */
  accepting = false;
  /** Why the last beat failed, if it did. */
  failure: Error | undefined;
  readonly #stopped = new AbortController();
  #client: pg.Client | undefined;
  #registered = false;
  #loop: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly logger: Logger,
    private readonly events: HeartbeatEvents,
  ) {}

  async start(): Promise<void> {
    await this.beat();
    this.#loop = this.#keepBeating();
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#loop;
    await this.#client?.end();
  }

  /** Reports in now. */
  async beat(): Promise<void> {
    const { takeoverMs } = this.db.options;
    if (!this.#client) {
      this.#client = await this.db.connect(Math.max(takeoverMs / 3, 3000));
      await this.events.onConnect(this.#client);
    }
    if (!this.#registered) {
      const sql = "INSERT INTO replicas (id, session, accepting) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
      await this.#client.query(sql, [this.id, this.db.session, this.accepting]);
      this.#registered = true;
    }
    const { rows } = await this.#client.query(BEAT, [this.id, this.accepting, takeoverMs]);
    const [{ alive, declared, dead }] = rows;
    if (declared > 0)
      this.logger.warn({ replicas: declared }, "A replica has gone silent. Its tasks are being taken over.");
    if (alive) return this.events.onBeat(dead);
    this.logger.warn({}, "This replica was silent for too long, and others have taken its tasks over.");
    this.id = randomUUID();
    this.#registered = false;
    this.events.onEvicted();
    await this.beat();
  }

  async #keepBeating(): Promise<void> {
    const { signal } = this.#stopped;
    const intervalMs = Math.min(this.db.options.takeoverMs / 10, 1000);
    while (await delay(this.failure ? intervalMs / 4 : intervalMs, true, { signal }).catch(() => false)) {
      try {
        await this.beat();
        if (this.failure) this.logger.info({}, "Postgres can be reached again.");
        this.failure = undefined;
      } catch (error) {
        const failure = storeError(error);
        if (!this.failure)
          this.logger.warn({ err: failure }, "Postgres cannot be reached or written to. Trying again.");
        this.failure = failure;
        this.#client?.connection.stream.destroy();
        this.#client = undefined;
      }
    }
  }
}
