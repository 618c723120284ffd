import { BradkError, type Logger } from "@bradk/core";
import type {
  Broadcast,
  Change,
  Cutoffs,
  InspectedTask,
  Lease,
  OwnerRules,
  Receipt,
  Store,
  StoredTask,
  TaskQuery,
  WorkOptions,
  WriteOptions,
} from "@bradk/core/spi";
import { Database, type DatabaseOptions, placeOf } from "./database.js";
import { cannotOpen } from "./errors.js";
import { inspect } from "./inspect.js";
import { Notifications } from "./notifications.js";
import { prune } from "./prune.js";
import { reassign } from "./reassign.js";
import { Replica } from "./replica.js";
import { schemaFor } from "./schema.js";

/** Options of `PostgresStore`. */
export interface PostgresStoreOptions {
  /** `postgres://user:password@host:5432/database`, for Postgres 14 or later. */
  url: string;
  /**
   * Holds this agent's tables. Its replicas share it, and no other agent may. The default is made from the name on the
   * agent's card, so set it before you rename the agent.
   */
  schema?: string;
  /** Connections for tasks; one more carries the heartbeat. The default is 10. */
  poolSize?: number;
  /** How long a replica may be silent before others take its tasks. Give every replica the same. The default is 10 s. */
  takeoverMs?: number;
}

/**
 * Keeps tasks, checkpoints and conversations in Postgres, and shares the work between any number of replicas.
 *
 * @example new AgentApplication({ graph, store: new PostgresStore({ url, schema: "planner" }) });
 */
export class PostgresStore<Task extends StoredTask = StoredTask> implements Store<Task> {
  readonly durable = true;
  readonly #options: Omit<DatabaseOptions, "schema"> & { schema?: string };
  readonly #place: string;
  readonly #notifications = new Notifications();
  #opened: Replica<Task> | undefined;

  constructor({ url, schema, poolSize = 10, takeoverMs = 10_000 }: PostgresStoreOptions) {
    const refuse = (problem: string) => new BradkError("invalid_config", problem);
    if (schema !== undefined && !/^(?!pg_)[a-z_][a-z\d_]{0,49}$/.test(schema)) {
      const fix = "Use up to 50 lower-case letters, digits and underscores, not starting with a digit or pg_.";
      throw refuse(`${JSON.stringify(schema)} cannot be the Postgres schema. ${fix}`);
    }
    if (!Number.isInteger(poolSize) || poolSize < 1)
      throw refuse(`poolSize is ${poolSize}. Give a whole number above 0.`);
    if (!(takeoverMs >= 500 && takeoverMs <= 3_600_000))
      throw refuse(`takeoverMs is ${takeoverMs}. Give 500 to 3600000.`);
    this.#place = placeOf(url);
    this.#options = { url, schema, poolSize, takeoverMs };
  }

  get broadcast(): Broadcast {
    return this.#notifications;
  }

  async open({ logger, agent }: { logger: Logger; agent?: string }): Promise<void> {
    if (this.#opened) return;
    const { schema = schemaFor(agent) } = this.#options;
    const replica = new Replica<Task>({ ...this.#options, schema }, this.#notifications, logger);
    await replica.open().catch((error) => Promise.reject(cannotOpen(this.#place, error)));
    this.#opened = replica;
    logger.info({ schema }, `Tasks are kept in Postgres at ${this.#place}, in the schema ${schema}.`);
  }

  async *inspect({ agent }: { logger: Logger; agent?: string }): AsyncIterable<InspectedTask<Task>> {
    const { schema = schemaFor(agent) } = this.#options;
    const db = new Database({ ...this.#options, schema });
    try {
      yield* inspect<Task>(db);
    } catch (error) {
      throw cannotOpen(this.#place, error);
    } finally {
      await db.close();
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
    await this.#replica.ping();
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

  async get(id: string): Promise<Task | undefined> {
    return this.#replica.rows.get(id);
  }

  async list(query: TaskQuery): Promise<{ tasks: Task[]; total: number }> {
    return this.#replica.rows.list(query);
  }

  async receipt(owner: string, messageId: string): Promise<(Receipt & { taskId: string }) | undefined> {
    return this.#replica.rows.receipt(owner, messageId);
  }

  async due(now: number, limit: number): Promise<Task[]> {
    return this.#replica.rows.due(now, limit);
  }

  async count(): Promise<{ submitted: number; working: number; waiting: number }> {
    return this.#replica.rows.count();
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
