import { BradkError } from "@bradk/core";
import {
  type Change,
  conversationKey,
  fromColumn,
  isFinal,
  type Lease,
  type Receipt,
  type StoredTask,
  type TaskQuery,
  toColumn,
} from "@bradk/core/spi";
import type { Database, Parameter } from "./database.js";
import { deleteCheckpoints } from "./sqlite-saver.js";

const RUNNABLE = "ended = 0 AND state IN ('submitted', 'working')";

/** The id of a conversation's row. */
export const keyOf = ({ owner, contextId }: Pick<StoredTask, "owner" | "contextId">): string =>
  conversationKey(toColumn(owner), toColumn(contextId));

/** The SQL of tasks and conversations. The methods that write belong inside `Database.write`. */
export class TaskRows<Task extends StoredTask> {
  /** Whether anything was deleted that is still to be erased. An earlier process may have left some. */
  hasDeleted = true;

  constructor(readonly db: Database) {}

  insert(task: Task, receipt: Receipt | undefined): void {
    const [conversation, owner] = [keyOf(task), toColumn(task.owner)];
    const sql = `INSERT INTO conversations (id, owner, updated_at) VALUES (?, ?, ?) ON CONFLICT (id)
                 DO UPDATE SET updated_at = max(updated_at, excluded.updated_at)`;
    this.db.run(sql, conversation, owner, task.updatedAt);
    this.db.run(
      "INSERT INTO tasks (conversation, owner, state, ended, updated_at, due_at, body, id) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      conversation,
      owner,
      ...columnsOf(task),
    );
    this.#addReceipt(task, receipt);
  }

  change(
    id: string,
    change: Change<Task>,
    { receipt, memory }: { receipt?: Receipt; memory?: string },
  ): Task | undefined {
    const before = this.get(id);
    const task = before && change(before);
    if (!task) return before;
    const conversation = keyOf(task);
    this.#addReceipt(task, receipt);
    this.db.run(
      "UPDATE tasks SET state = ?, ended = ?, updated_at = ?, due_at = ?, body = ? WHERE id = ?",
      ...columnsOf(task),
    );
    this.db.run(
      "UPDATE conversations SET updated_at = ?1 WHERE id = ?2 AND updated_at < ?1",
      task.updatedAt,
      conversation,
    );
    if (memory !== undefined)
      this.db.run("INSERT OR REPLACE INTO memories VALUES (?, ?)", conversation, toColumn(memory));
    if (isFinal(task.state)) {
      this.db.run("DELETE FROM steps WHERE task_id = ?", toColumn(id));
      deleteCheckpoints(this.db, id);
      this.hasDeleted = true;
    }
    return task;
  }

  get(id: string): Task | undefined {
    return this.#tasks("WHERE id = ?", toColumn(id))[0];
  }

  list({ owner, contextId, states, updatedSince = 0, after, limit }: TaskQuery): { tasks: Task[]; total: number } {
    let where = "WHERE owner = ? AND updated_at >= ?";
    const values: Parameter[] = [toColumn(owner), updatedSince];
    if (contextId !== undefined) {
      where = `INDEXED BY tasks_conversation ${where} AND conversation = ?`;
      values.push(keyOf({ owner, contextId }));
    }
    if (states) {
      where += `${states.some(isFinal) ? "" : " AND ended = 0"} AND state IN (SELECT value FROM json_each(?))`;
      values.push(JSON.stringify(states));
    }
    const [count] = this.db.all<{ total: number }>(`SELECT count(*) AS total FROM tasks ${where}`, ...values);
    if (after) {
      where += " AND (updated_at, id) < (?, ?)";
      values.push(after.updatedAt, toColumn(after.id));
    }
    const tasks = count?.total
      ? this.#tasks(`${where} ORDER BY updated_at DESC, id DESC LIMIT ?`, ...values, limit)
      : [];
    return { tasks, total: count?.total ?? 0 };
  }

  receipt(owner: string, messageId: string): (Receipt & { taskId: string }) | undefined {
    const sql = "SELECT digest, task_id FROM receipts WHERE owner = ? AND message_id = ?";
    const [row] = this.db.all<{ digest: string; task_id: string }>(sql, toColumn(owner), toColumn(messageId));
    return row && { messageId, digest: fromColumn(row.digest), taskId: fromColumn(row.task_id) };
  }

  due(now: number, limit: number): Task[] {
    return this.#tasks("WHERE due_at <= ? ORDER BY due_at LIMIT ?", now, limit);
  }

  count(): { submitted: number; working: number; waiting: number } {
    const counts = { submitted: 0, working: 0, waiting: 0 };
    const sql = "SELECT state, count(*) AS n FROM tasks WHERE ended = 0 GROUP BY state";
    for (const { state, n } of this.db.all<{ state: string; n: number }>(sql)) {
      counts[state === "submitted" || state === "working" ? state : "waiting"] += n;
    }
    return counts;
  }

  /** Removes up to `limit` ended tasks, and returns how many. */
  pruneTasks(before: number, limit: number): number {
    const old = "SELECT seq FROM tasks WHERE ended = 1 AND updated_at < ? AND due_at IS NULL LIMIT ?";
    const removed = this.db.all<{ id: string }>(
      `DELETE FROM tasks WHERE seq IN (${old}) RETURNING conversation AS id`,
      before,
      limit,
    );
    for (const { id } of removed) this.#removeIfEmpty(id);
    return removed.length;
  }

  /** Removes the memory of up to `limit` idle conversations, and returns how many. */
  pruneMemories(before: number, limit: number): number {
    const idle = `SELECT c.id FROM conversations c CROSS JOIN memories m ON m.conversation = c.id WHERE c.updated_at < ?
                  AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = c.id AND ended = 0) LIMIT ?`;
    const sql = `DELETE FROM memories WHERE conversation IN (${idle}) RETURNING conversation AS id`;
    const removed = this.db.all<{ id: string }>(sql, before, limit);
    for (const { id } of removed) this.#removeIfEmpty(id);
    return removed.length;
  }

  /** The conversations that have work, oldest first. */
  runnableConversations(): string[] {
    const rows = this.db.all<{ id: string }>(`SELECT conversation AS id FROM tasks WHERE ${RUNNABLE} ORDER BY +seq`);
    return rows.map(({ id }) => id);
  }

  /** A conversation's first runnable task, with all that a run of it starts from. */
  next(id: string): Pick<Lease<Task>, "task" | "steps" | "memory" | "inherited"> | undefined {
    const [task] = this.#tasks(
      `INDEXED BY tasks_conversation WHERE conversation = ? AND ${RUNNABLE} ORDER BY seq LIMIT 1`,
      id,
    );
    if (!task) return undefined;
    const steps = this.db.all<{ key: string; value: string }>(
      "SELECT key, value FROM steps WHERE task_id = ?",
      toColumn(task.id),
    );
    const [{ memory = null, inherited = 0 } = {}] = this.db.all<{ memory?: string | null; inherited?: number }>(
      "SELECT value AS memory, inherited FROM conversations LEFT JOIN memories ON conversation = id WHERE id = ?",
      id,
    );
    return {
      task,
      steps: new Map(steps.map(({ key, value }) => [fromColumn(key), fromColumn(value)])),
      memory: memory === null ? undefined : fromColumn(memory),
      inherited: inherited === 1,
    };
  }

  isOpen(id: string): boolean {
    return this.db.all("SELECT 1 FROM tasks WHERE id = ? AND ended = 0", toColumn(id)).length > 0;
  }

  saveStep(taskId: string, key: string, value: string): void {
    this.db.run("INSERT OR REPLACE INTO steps VALUES (?, ?, ?)", ...[taskId, key, value].map(toColumn));
  }

  #tasks(clauses: string, ...parameters: Parameter[]): Task[] {
    return this.db
      .all<{ body: string }>(`SELECT body FROM tasks ${clauses}`, ...parameters)
      .map(({ body }) => JSON.parse(body));
  }

  #addReceipt({ id, owner }: Task, receipt: Receipt | undefined): void {
    if (!receipt) return;
    const row = [owner, receipt.messageId, receipt.digest, id].map(toColumn);
    if (!this.db.run("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)", ...row)) {
      throw new BradkError("duplicate_message", "That message was already taken.");
    }
  }

  #removeIfEmpty(conversation: string): void {
    this.hasDeleted = true;
    const sql = `DELETE FROM conversations WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = ?1)
                 AND NOT EXISTS (SELECT 1 FROM memories WHERE conversation = ?1)`;
    this.db.run(sql, conversation);
  }
}

function columnsOf(task: StoredTask): Parameter[] {
  const { id, state, updatedAt, dueAt = null } = task;
  return [state, Number(isFinal(state)), updatedAt, dueAt, JSON.stringify(task), toColumn(id)];
}
