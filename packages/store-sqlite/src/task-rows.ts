import { BradkError } from "@bradk/core";
import type {
  Change,
  CountRow,
  Cutoffs,
  Holder,
  InsertOptions,
  Lease,
  LeaseWrite,
  Receipt,
  RunRow,
  StoredTask,
  WriteOptions,
} from "@bradk/core/spi";
import {
  addSpending,
  COPY_STEPS,
  conversationKey,
  countsOf,
  fromColumn,
  fromRunRow,
  holderKey,
  IS_STEP,
  inboxOf,
  isFinal,
  OWNER_COUNTS,
  stepRows,
  taskColumns,
  toColumn,
} from "@bradk/core/spi";
import type { Database, Parameter } from "./database.js";
import { DIALECT, numbered } from "./schema.js";

const RUNNABLE = "state IN ('submitted', 'working')";

/** The id of a conversation's row. */
export const keyOf = ({ owner, contextId }: StoredTask): string =>
  conversationKey(toColumn(owner), toColumn(contextId));

/** The SQL that writes tasks and hands them out. `insert`, `change` and `prune` belong inside `Database.write`. */
export class TaskRows<Task extends StoredTask> {
  /** Whether anything was deleted that is still to be erased. An earlier process may have left some. */
  hasDeleted = true;
  /** The tasks that are leased, as they were last written, so that a run's writes need not read them. */
  readonly #leased = new Map<string, Task | undefined>();

  constructor(readonly db: Database) {
    db.onRollback = () => {
      for (const id of this.#leased.keys()) this.#leased.set(id, undefined);
    };
  }

  insert(task: Task, { receipt, pieces, check, stepsOf }: InsertOptions): void {
    const [conversation, owner] = [keyOf(task), toColumn(task.owner)];
    const columns = taskColumns(task, DIALECT);
    this.#checkReceipt(task, receipt);
    if (stepsOf !== undefined && !this.#read(stepsOf)) throw new BradkError("not_found", "The task was not found.");
    check?.(countsOf(this.db.all<CountRow>(numbered(OWNER_COUNTS), owner)));
    const upsert = `INSERT INTO conversations (id, owner, updated_at) VALUES (?, ?, ?) ON CONFLICT (id)
                    DO UPDATE SET updated_at = max(updated_at, excluded.updated_at)`;
    this.db.run(upsert, conversation, owner, task.updatedAt);
    const insert = `INSERT INTO tasks (id, conversation, owner, state, ended, updated_at, due_at, wake_at, inbox, body)
                    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
    this.db.run(insert, toColumn(task.id), conversation, owner, ...columns);
    this.#addReceipt(task, receipt);
    this.#save(task, { pieces });
    if (stepsOf === undefined) return;
    for (const sql of COPY_STEPS) this.db.run(numbered(sql), toColumn(stepsOf), toColumn(task.id));
  }

  change(id: string, change: Change<Task>, write: LeaseWrite & WriteOptions = {}) {
    const { receipt, memory } = write;
    const before = this.#read(id);
    const task = before && change(before);
    if (!task || !before) return before;
    const conversation = keyOf(task);
    const [state, ended, updatedAt, dueAt, wakeAt, inbox, body] = taskColumns(task, DIALECT);
    this.#checkReceipt(task, receipt);
    this.#addReceipt(task, receipt);
    // Setting a column writes a page of each of its indexes, even if it stays as it was.
    const set = (columns: string, ...values: Parameter[]) =>
      this.db.run(`UPDATE tasks SET ${columns} WHERE id = ?`, ...values, toColumn(id));
    if (isFinal(task.state) !== isFinal(before.state)) set("ended = ?", ended);
    if (task.dueAt !== before.dueAt) set("due_at = ?", dueAt);
    if (task.wakeAt !== before.wakeAt) set("wake_at = ?", wakeAt);
    if (inboxOf(task) !== inboxOf(before)) set("inbox = ?", inbox);
    if (task.state === before.state && task.updatedAt === before.updatedAt) set("body = ?", body);
    else set("state = ?, updated_at = ?, body = ?", state, updatedAt, body);
    const remember = "INSERT INTO memories VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value";
    if (memory !== undefined) this.db.run(remember, conversation, toColumn(memory));
    this.#save(task, write);
    const spending = addSpending(task.owner, write.spent, DIALECT);
    if (spending) this.db.run(numbered(spending.sql), ...spending.values);
    if (isFinal(task.state)) {
      this.#end(task, before);
      this.db.run(
        "UPDATE conversations SET updated_at = ?1 WHERE id = ?2 AND updated_at < ?1",
        updatedAt,
        conversation,
      );
      this.hasDeleted = true;
    }
    if (this.#leased.has(id)) this.#leased.set(id, task);
    return task;
  }

  /** Removes up to `limit` ended tasks, and the memory of as many idle conversations. Returns how many of both. */
  prune({ tasksBefore, conversationsBefore }: Cutoffs, limit: number): number {
    const remove = (sql: string, before: number) =>
      this.db.all<{ conversation: string }>(`${sql} RETURNING conversation`, before, limit);
    const old = "SELECT seq FROM tasks WHERE ended AND updated_at < ? AND due_at IS NULL LIMIT ?";
    const idle = `SELECT c.id FROM conversations c CROSS JOIN memories m ON m.conversation = c.id WHERE c.updated_at < ?
                  AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = c.id AND ended = 0) LIMIT ?`;
    const removed = [
      ...remove(`DELETE FROM tasks WHERE seq IN (${old})`, tasksBefore),
      ...remove(`DELETE FROM memories WHERE conversation IN (${idle})`, conversationsBefore),
    ];
    const ifEmpty = `DELETE FROM conversations WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = ?1)
                     AND NOT EXISTS (SELECT 1 FROM memories WHERE conversation = ?1)`;
    for (const { conversation } of removed) this.db.run(ifEmpty, conversation);
    this.hasDeleted ||= removed.length > 0;
    return removed.length;
  }

  /** The conversations that have work, oldest first. */
  runnableConversations(): { id: string; owner: string }[] {
    const sql = `SELECT conversation AS id, owner FROM tasks WHERE NOT ended AND ${RUNNABLE} ORDER BY +seq`;
    return this.db.all<{ id: string; owner: string }>(sql).map(({ id, owner }) => ({ id, owner: fromColumn(owner) }));
  }

  /** A lease on the conversation's first runnable task. It writes until `release`. */
  lease(conversation: string): (Lease<Task> & { release(): void }) | undefined {
    const sql = `SELECT id, body, (SELECT value FROM memories WHERE conversation = ?1) AS memory,
                   (SELECT inherited FROM conversations WHERE id = ?1) AS inherited
                 FROM tasks INDEXED BY tasks_conversation WHERE conversation = ?1 AND ended = 0 AND ${RUNNABLE}
                 ORDER BY seq LIMIT 1`;
    const [row] = this.db.all<Omit<RunRow, "steps"> & { id: string; inherited: number }>(sql, conversation);
    if (!row) return undefined;
    const steps = this.db.all<{ key: string; value: string }>(
      `SELECT key, value FROM steps WHERE task_id = ? AND ${IS_STEP}`,
      row.id,
    );
    const start = fromRunRow<Task>({ ...row, steps });
    const { id } = start.task;
    let isHeld = true;
    this.#leased.set(id, start.task);
    const lost = () => new BradkError("lease_lost", "The task has ended, or is no longer run here.");
    const write = <T>(work: () => T) =>
      isHeld && !this.db.closed.aborted ? this.db.write(work) : Promise.reject(lost());
    return {
      ...start,
      signal: this.db.closed,
      inherited: row.inherited === 1,
      release: () => {
        isHeld = false;
        this.#leased.delete(id);
      },
      saveSteps: (steps) =>
        write(() => {
          if (isFinal(this.#read(id)?.state ?? "canceled")) throw lost();
          this.#save(start.task, steps);
        }),
      update: async (change, options) => {
        const task = await write(() => this.change(id, change, options));
        if (!task) throw lost();
        return task;
      },
    };
  }

  /** Drops the steps of a task that has ended, or makes those that it keeps last. */
  #end(task: Task, before: Task): void {
    const keyFor = (holder: Holder) => holderKey(holder, toColumn(task.id), keyOf(task));
    if (!task.keepsSteps) {
      this.db.run(`DELETE FROM steps WHERE task_id = ? AND ${IS_STEP}`, toColumn(task.id));
      this.db.run("DELETE FROM piece_holders WHERE holder IN (?, ?)", keyFor("steps"), keyFor("checkpoints"));
    } else if (!isFinal(before.state)) {
      const hold = "INSERT OR IGNORE INTO piece_holders SELECT ?, hash FROM piece_holders WHERE holder = ?";
      this.db.run(hold, keyFor("checkpoints"), keyFor("conversation"));
    }
  }

  #read(id: string): Task | undefined {
    const known = this.#leased.get(id);
    if (known) return known;
    const [row] = this.db.all<{ body: string }>("SELECT body FROM tasks WHERE id = ?", toColumn(id));
    return row && JSON.parse(row.body);
  }

  #save(task: Task, write: LeaseWrite): void {
    const id = toColumn(task.id);
    for (const { holder, add, release = [] } of write.pieces ?? []) {
      const key = holderKey(holder, id, keyOf(task));
      for (const [hash, text] of add) {
        if (this.db.all("SELECT 1 FROM pieces WHERE hash = ?", hash).length === 0)
          this.db.run("INSERT INTO pieces VALUES (?, ?)", hash, toColumn(text));
        this.db.run("INSERT OR IGNORE INTO piece_holders VALUES (?, ?)", key, hash);
      }
      for (const hash of release) this.db.run("DELETE FROM piece_holders WHERE holder = ? AND hash = ?", key, hash);
    }
    for (const [key, text] of stepRows(write)) {
      if (text) this.db.run("INSERT OR REPLACE INTO steps VALUES (?, ?, ?)", id, key, text);
      else this.db.run("DELETE FROM steps WHERE task_id = ? AND key = ?", id, key);
    }
  }

  #checkReceipt({ owner }: Task, receipt: Receipt | undefined): void {
    const sql = "SELECT 1 FROM receipts WHERE owner = ? AND message_id = ?";
    if (receipt && this.db.all(sql, toColumn(owner), toColumn(receipt.messageId)).length > 0)
      throw new BradkError("duplicate_message", "That message was already taken.");
  }

  #addReceipt({ id, owner }: Task, receipt: Receipt | undefined): void {
    if (!receipt) return;
    this.db.run(
      "INSERT INTO receipts VALUES (?, ?, ?, ?)",
      ...[owner, receipt.messageId, receipt.digest, id].map(toColumn),
    );
  }
}
