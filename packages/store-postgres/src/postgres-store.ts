import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import type { Change, Cutoffs, Lease, OwnerRules, Store, StoredTask, WorkOptions, WriteOptions } from "@bradk/core/spi";
import {
  type Broadcast,
  type InsertOptions,
  type InspectedTask,
  SqlItems,
  type SqlQuery,
  SqlReader,
} from "@bradk/core/spi";
import { Claims } from "./claims.js";
import { addressOf, Database, type DatabaseOptions, type PostgresStoreOptions, type Query } from "./database.js";
import { cannotOpen } from "./errors.js";
import { inspect } from "./inspect.js";
import { Jobs } from "./jobs.js";
import { leaseOf } from "./lease.js";
import { Notifications } from "./notifications.js";
import { prune } from "./prune.js";
import { reassign } from "./reassign.js";
import { Replica } from "./replica.js";
import { migrate, schemaFor } from "./schema.js";
import { DIALECT } from "./stored-key.js";
import { changeTask, type Extras, insertTask, type Written } from "./task-rows.js";

/** How long closing waits for a database that does not answer. The leases then pass on as after a crash. */
const CLOSE_TIMEOUT_MS = 3000;

/**
 * Keeps tasks, checkpoints and conversations in Postgres, and shares the work between any number of replicas.
 *
 * @example new AgentApplication({ graph, store: new PostgresStore({ url, schema: "planner" }) });
 */
export class PostgresStore<Task extends StoredTask = StoredTask> extends SqlReader<Task> implements Store<Task> {
  readonly durable = true;
  protected readonly query: SqlQuery = (sql, values) => this.#open.db.query(sql, values);
  readonly items = new SqlItems(this.query, (sql, values) => this.#open.db.query(sql, values), DIALECT);
  readonly #options: Omit<DatabaseOptions, "schema"> & { schema?: string };
  readonly #address: string;
  readonly #notifications = new Notifications();
  readonly broadcast: Broadcast = this.#notifications;
  #opened: { db: Database; jobs: Jobs; replica: Replica } | undefined;

  constructor({ url, schema, poolSize = 10, takeoverMs = 10_000 }: PostgresStoreOptions) {
    super(DIALECT);
    const refuse = (problem: string) => new BradkError("invalid_config", problem);
    if (schema !== undefined && !/^(?!pg_)[a-z_][a-z\d_]{0,49}$/.test(schema)) {
      const fix = "Use up to 50 lower-case letters, digits and underscores, not starting with a digit or pg_.";
      throw refuse(`${JSON.stringify(schema)} cannot be the Postgres schema. ${fix}`);
    }
    if (!Number.isInteger(poolSize) || poolSize < 1)
      throw refuse(`poolSize is ${poolSize}. Give a whole number above 0.`);
    if (!(takeoverMs >= 500 && takeoverMs <= 3_600_000))
      throw refuse(`takeoverMs is ${takeoverMs}. Give 500 to 3600000.`);
    this.#address = addressOf(url);
    this.#options = { url, schema, poolSize, takeoverMs };
  }

  async open({ logger, agent }: { logger: Logger; agent?: string }): Promise<void> {
    if (this.#opened) return;
    const { schema = schemaFor(agent) } = this.#options;
    const db = new Database({ ...this.#options, schema });
    const jobs = new Jobs(db.query, schema);
    const replica = new Replica(db, new Claims(db, jobs), this.#notifications, logger);
    try {
      await migrate(db);
      await replica.heartbeat.start();
    } catch (error) {
      await Promise.allSettled([replica.heartbeat.stop(), db.close()]);
      throw cannotOpen(this.#address, error);
    }
    this.#opened = { db, jobs, replica };
    logger.info({ schema }, `Tasks are kept in Postgres at ${this.#address}, in the schema ${schema}.`);
  }

  async *inspect({ agent }: { logger: Logger; agent?: string }): AsyncIterable<InspectedTask<Task>> {
    const { schema = schemaFor(agent) } = this.#options;
    try {
      yield* inspect<Task>({ ...this.#options, schema });
    } catch (error) {
      throw cannotOpen(this.#address, error);
    }
  }

  async reassign(rules: OwnerRules<Task>): Promise<void> {
    await reassign(this.#open.db, this.#open.jobs, rules);
  }

  async close(): Promise<void> {
    if (!this.#opened) return;
    const { db, replica } = this.#opened;
    this.#opened = undefined;
    const timeout = () => delay(CLOSE_TIMEOUT_MS, undefined, { ref: false });
    await Promise.race([replica.leave().catch(() => {}), timeout()]);
    await Promise.race([Promise.allSettled([replica.heartbeat.stop(), db.close()]), timeout()]);
  }

  async ping(): Promise<void> {
    const { db, replica } = this.#open;
    if (replica.heartbeat.failure) throw replica.heartbeat.failure;
    await db.probe();
  }

  async insert(task: Task, options: InsertOptions = {}): Promise<void> {
    await this.#write(options, (query, jobs, extras) => insertTask(query, jobs, task, extras));
  }

  async update(id: string, change: Change<Task>, options: WriteOptions = {}): Promise<Task | undefined> {
    return this.#write(options, (query, jobs, extras) => changeTask(query, jobs, id, change, extras));
  }

  async prune(cutoffs: Cutoffs): Promise<void> {
    await prune(this.#open.db, cutoffs);
    await this.items.prune();
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    const { db, jobs, replica } = this.#open;
    await replica.work({ ...options, run: (claim, lost) => handler(leaseOf(db, jobs, claim, lost)) });
  }

  get #open() {
    if (!this.#opened) throw new BradkError("store_unavailable", "The task store is not open.");
    return this.#opened;
  }

  /** A new job is announced after the commit, since Postgres commits transactions with a NOTIFY one at a time. */
  async #write({ local, ...options }: WriteOptions, work: (query: Query, jobs: Jobs, extras: Extras) => Written<Task>) {
    const { db, jobs, replica } = this.#open;
    const home = local ? replica.heartbeat.id : undefined;
    const { task, queued } = await db.transaction((query) => work(query, jobs, { ...options, home }));
    if (queued) replica.wake(true);
    return task;
  }
}
