import { BradkError, type Logger } from "@bradk/core";
import type { Change, Cutoffs, Lease, OwnerRules, Store, StoredTask, WorkOptions, WriteOptions } from "@bradk/core/spi";
import { type Broadcast, type InspectedTask, type SqlQuery, SqlReader } from "@bradk/core/spi";
import { addressOf, type DatabaseOptions, type PostgresStoreOptions } from "./database.js";
import { cannotOpen } from "./errors.js";
import { inspect } from "./inspect.js";
import { Notifications } from "./notifications.js";
import { prune } from "./prune.js";
import { reassign } from "./reassign.js";
import { Replica } from "./replica.js";
import { schemaFor } from "./schema.js";
import { DIALECT } from "./stored-key.js";

/**
 * Keeps tasks, checkpoints and conversations in Postgres, and shares the work between any number of replicas.
 *
 * @example new AgentApplication({ graph, store: new PostgresStore({ url, schema: "planner" }) });
 */
export class PostgresStore<Task extends StoredTask = StoredTask> extends SqlReader<Task> implements Store<Task> {
  readonly durable = true;
  protected readonly query: SqlQuery = (sql, values) => this.#replica.db.query(sql, values);
  readonly #options: Omit<DatabaseOptions, "schema"> & { schema?: string };
  readonly #address: string;
  readonly #notifications = new Notifications();
  #opened: Replica<Task> | undefined;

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

  get broadcast(): Broadcast {
    return this.#notifications;
  }

  async open({ logger, agent }: { logger: Logger; agent?: string }): Promise<void> {
    if (this.#opened) return;
    const { schema = schemaFor(agent) } = this.#options;
    const replica = new Replica<Task>({ ...this.#options, schema }, this.#notifications, logger);
    await replica.open().catch((error) => Promise.reject(cannotOpen(this.#address, error)));
    this.#opened = replica;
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
    await reassign(this.#replica.db, this.#replica.jobs, rules);
  }

  async close(): Promise<void> {
    const replica = this.#opened;
    this.#opened = undefined;
    await replica?.close();
  }

  async ping(): Promise<void> {
    const { heartbeat, db } = this.#replica;
    if (heartbeat.failure) throw heartbeat.failure;
    await db.probe();
  }

  async insert(task: Task, { receipt, local }: WriteOptions = {}): Promise<void> {
    const replica = this.#replica;
    const home = local ? replica.heartbeat.id : undefined;
    await replica.write((query) => replica.rows.insert(query, task, { receipt, home }));
  }

  async update(id: string, change: Change<Task>, { receipt, local }: WriteOptions = {}): Promise<Task | undefined> {
    const replica = this.#replica;
    const home = local ? replica.heartbeat.id : undefined;
    return replica.write((query) => replica.rows.change(query, id, change, { receipt, home }));
  }

  async prune(cutoffs: Cutoffs): Promise<void> {
    await prune(this.#replica.db, cutoffs);
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    await this.#replica.work(handler, options);
  }

  get #replica(): Replica<Task> {
    if (!this.#opened) throw new BradkError("store_unavailable", "The task store is not open.");
    return this.#opened;
  }
}
