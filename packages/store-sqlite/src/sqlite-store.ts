import { resolve } from "node:path";
import { BradkError } from "@bradk/core";
import type { Change, Cutoffs, Lease, OwnerRules, Store, StoredTask, WorkOptions, WriteOptions } from "@bradk/core/spi";
import {
  type InsertOptions,
  type InspectedTask,
  isRunnable,
  LocalQueue,
  SqlItems,
  type SqlQuery,
  SqlReader,
  type SqlWrite,
  TASKS_TO_MOVE,
  unassignedBatches,
} from "@bradk/core/spi";
import { Database } from "./database.js";
import { eraseLeftovers } from "./erase.js";
import { inspect } from "./inspect.js";
import { DIALECT, numbered } from "./schema.js";
import { keyOf, TaskRows } from "./task-rows.js";

/** Options of `SqliteStore`. */
export interface SqliteStoreOptions {
  /** The database file, on a local disk. It and its folder are created if they are missing. */
  path: string;
}

/** SQLite works on the event loop, so a large prune is done in parts. */
const PRUNE_BATCH = 200;
/** Erasing reads the whole file. Once that takes over `ERASE_AT_ONCE_MS`, it gets this share of the time. */
const ERASE_SHARE = 0.02;
const ERASE_AT_ONCE_MS = 500;

/**
 * Keeps tasks, checkpoints and conversations in one SQLite file, for one process. A write has reached the disk when it
 * resolves.
 *
 * @example new AgentApplication({ graph, store: new SqliteStore({ path: "./data/agent.db" }) });
 */
export class SqliteStore<Task extends StoredTask = StoredTask> extends SqlReader<Task> implements Store<Task> {
  readonly durable = true;
  protected readonly query: SqlQuery = (sql, values) => this.#rows.db.query(sql, values);
  readonly #writeItems: SqlWrite = async (sql, values) => {
    const rows = this.#rows;
    const changed = await rows.db.write(() => rows.db.all(numbered(sql), ...values));
    rows.hasDeleted = true;
    return changed;
  };
  readonly items = new SqlItems(this.query, this.#writeItems, DIALECT);
  readonly #path: string;
  #eraseAt = 0;
  #queue = new LocalQueue();
  #opened: TaskRows<Task> | undefined;

  constructor({ path }: SqliteStoreOptions) {
    super(DIALECT);
    if (!path || path === ":memory:" || /^[a-z][a-z\d+]+:\/\//i.test(path)) {
      throw new BradkError(
        "invalid_config",
        "SQLite needs the path of a file, such as ./data/agent.db, not a URL or :memory:.",
      );
    }
    this.#path = resolve(path);
  }

  async open(): Promise<void> {
    this.#opened ??= new TaskRows(await Database.open(this.#path));
  }

  inspect(): AsyncIterable<InspectedTask<Task>> {
    return inspect(this.#path);
  }

  /** Each conversation moves whole, so the next start goes on where a killed one stopped. */
  async reassign(rules: OwnerRules<Task>): Promise<void> {
    const { db } = this.#rows;
    const run = (sql: string, values: (string | number)[]) => db.run(numbered(sql), ...values);
    for await (const batch of unassignedBatches(db.query, DIALECT, rules))
      await Promise.all(batch.map((old) => db.write(() => old.move(db.all(numbered(TASKS_TO_MOVE), old.id), run))));
  }

  async close(): Promise<void> {
    this.#opened?.db.close();
    this.#opened = undefined;
    this.#queue = new LocalQueue();
  }

  async ping(): Promise<void> {
    await this.#rows.db.probe();
  }

  async insert(task: Task, options: InsertOptions = {}): Promise<void> {
    const rows = this.#rows;
    await rows.db.write(() => rows.insert(task, options));
    this.#wakeIfRunnable(task);
  }

  async update(id: string, change: Change<Task>, options?: WriteOptions): Promise<Task | undefined> {
    const rows = this.#rows;
    const task = await rows.db.write(() => rows.change(id, change, options));
    if (task) this.#wakeIfRunnable(task);
    return task;
  }

  async prune(cutoffs: Cutoffs): Promise<void> {
    const rows = this.#rows;
    while ((await rows.db.write(() => rows.prune(cutoffs, PRUNE_BATCH))) >= PRUNE_BATCH);
    await this.items.prune();
    await this.#erase(rows);
    rows.db.checkpoint();
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    const rows = this.#rows;
    for (const { id, owner } of rows.runnableConversations()) this.#queue.wake(id, owner);
    this.#queue.start(async (conversation) => {
      const lease = this.#opened === rows && rows.lease(conversation);
      if (!lease) return false;
      await handler(lease).finally(lease.release);
      return true;
    }, options);
  }

  get #rows(): TaskRows<Task> {
    if (!this.#opened) throw new BradkError("store_unavailable", "The task store is not open.");
    return this.#opened;
  }

  async #erase(rows: TaskRows<Task>): Promise<void> {
    const start = performance.now();
    if (!rows.hasDeleted || start < this.#eraseAt) return;
    rows.hasDeleted = false;
    await eraseLeftovers(rows.db).catch((error) => {
      rows.hasDeleted = true;
      throw error;
    });
    const tookMs = performance.now() - start;
    if (tookMs > ERASE_AT_ONCE_MS) this.#eraseAt = start + tookMs / ERASE_SHARE;
  }

  #wakeIfRunnable(task: Task): void {
    if (isRunnable(task.state)) this.#queue.wake(keyOf(task), task.owner);
  }
}
