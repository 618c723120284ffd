import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import type { Lease, StoredTask, WorkOptions } from "@bradk/core/spi";
import { Claims } from "./claims.js";
import { Database, type DatabaseOptions, type Query } from "./database.js";
import { Heartbeat } from "./heartbeat.js";
import { Jobs } from "./jobs.js";
import { leaseOf } from "./lease.js";
import type { Notifications } from "./notifications.js";
import { migrate } from "./schema.js";
import { TaskRows, type Written } from "./task-rows.js";
import { Worker } from "./worker.js";

/** How long closing waits for a database that does not answer. The leases then pass on as after a crash. */
const CLOSE_TIMEOUT_MS = 3000;

/** One process's part in the store, from opening to closing. */
export class Replica<Task extends StoredTask> {
  readonly db: Database;
  readonly rows: TaskRows<Task>;
  readonly heartbeat: Heartbeat;
  readonly jobs: Jobs;
  readonly #claims: Claims;
  #worker: Worker | undefined;
  #evicting: Promise<void> | undefined;

  constructor(
    options: DatabaseOptions,
    private readonly notifications: Notifications,
    private readonly logger: Logger,
  ) {
    this.db = new Database(options);
    this.jobs = new Jobs(this.db.query, options.schema);
    this.rows = new TaskRows(this.jobs);
    this.#claims = new Claims(this.db, this.jobs);
    notifications.logger = logger;
    notifications.onWake = () => this.#worker?.wake();
    this.heartbeat = new Heartbeat(this.db, logger, {
      onConnect: (client) => notifications.attach(client, options.schema),
      onEvicted: () => this.#worker?.abortLeases("Another process has taken the task over."),
      onBeat: (anyDead) => {
        if (anyDead) this.#evicting ??= this.#evict();
        this.#worker?.wake();
      },
    });
  }

  async open(): Promise<void> {
    try {
      await migrate(this.db);
      await this.heartbeat.start();
    } catch (error) {
      await Promise.allSettled([this.heartbeat.stop(), this.db.close()]);
      throw error;
    }
  }

  async close(): Promise<void> {
    const leave = async () => {
      await this.#worker?.stop();
      await this.notifications.flush();
      await this.heartbeat.stop();
      await this.db.query("UPDATE replicas SET died_at = now(), session = NULL WHERE id = $1", [this.heartbeat.id]);
      await this.#claims.evictDead();
    };
    const timeout = () => delay(CLOSE_TIMEOUT_MS, undefined, { ref: false });
    await Promise.race([leave().catch(() => {}), timeout()]);
    await Promise.race([Promise.allSettled([this.heartbeat.stop(), this.db.close()]), timeout()]);
  }

  /**
   * Writes a task, and has any new job picked up. The transaction itself sends no NOTIFY, since Postgres commits those
   * one at a time.
   */
  async write(work: (query: Query) => Promise<Written<Task>>): Promise<Task | undefined> {
    const { task, queued } = await this.db.transaction(work);
    if (queued && this.#worker) this.#worker.wake(true);
    else if (queued) this.notifications.wakeOthers();
    return task;
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    const announce = async () => {
      this.heartbeat.accepting = !options.signal.aborted;
      const values = [this.heartbeat.id, this.heartbeat.accepting];
      // Each heartbeat says it too.
      await this.db.query("UPDATE replicas SET accepting = $2 WHERE id = $1", values).catch(() => {});
      this.#worker?.wake();
    };
    this.#worker = new Worker({
      ...options,
      claims: this.#claims,
      logger: this.logger,
      replica: () => this.heartbeat.id,
      run: (claim, lost) => handler(leaseOf(this.db, this.rows, claim, lost)),
      wakeOthers: () => this.notifications.wakeOthers(),
    });
    options.signal.addEventListener("abort", announce, { once: true });
    await announce();
  }

  async #evict(): Promise<void> {
    try {
      await this.#claims.evictDead();
      this.#worker?.wake();
      this.notifications.wakeOthers();
    } catch (err) {
      if (!BradkError.is(err, "store_unavailable"))
        this.logger.error({ err }, "A dead replica's tasks could not be taken over.");
    }
    this.#evicting = undefined;
  }
}
