import { randomUUID } from "node:crypto";
import {
  type Change,
  conversationKey,
  fromColumn,
  isFinal,
  isRunnable,
  type Receipt,
  type StoredTask,
  type TaskQuery,
  toColumn,
} from "@bradk/core/spi";
import type { Database, Query } from "./database.js";
import type { Jobs } from "./jobs.js";
import { toKey } from "./stored-key.js";

/** What goes with a task's write. */
export interface Extras {
  receipt?: Receipt;
  memory?: string;
  /** The replica that should run the task. */
  home?: string;
}

/** A task as it is after a write, and whether that write put a job on the queue. */
export interface Written<Task> {
  task?: Task;
  queued?: boolean;
}

const keyOf = (owner: string, contextId: string) => conversationKey(toKey(owner), toKey(contextId));

/** The SQL of tasks. Every write locks the task's conversation first, which orders it with that one's leases. */
export class TaskRows<Task extends StoredTask> {
  constructor(
    private readonly db: Database,
    private readonly jobs: Jobs,
  ) {}

  async insert(query: Query, task: Task, { receipt, home }: Extras): Promise<Written<Task>> {
    const [conversation, owner] = [keyOf(task.owner, task.contextId), toKey(task.owner)];
    const id = isRunnable(task.state) ? randomUUID() : null;
    const [row] = await query<{ job_id: string | null }>(
      `INSERT INTO conversations AS c (id, owner, updated_at, job_id) VALUES ($1, $2, $3, $4) ON CONFLICT (id)
       DO UPDATE SET updated_at = greatest(c.updated_at, $3), job_id = coalesce(c.job_id, $4) RETURNING job_id`,
      [conversation, owner, Math.floor(task.updatedAt), id],
    );
    query(
      `INSERT INTO tasks (id, state, ended, updated_at, due_at, body, home, conversation, owner)
       VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
      [...columnsOf(task), home, conversation, owner],
    );
    addReceipt(query, task, receipt);
    if (!id || row?.job_id !== id) return { task };
    this.jobs.add(query, [{ id, conversation }]);
    return { task, queued: true };
  }

  async change(query: Query, taskId: string, change: Change<Task>, extras: Extras): Promise<Written<Task>> {
    const key = toKey(taskId);
    const [[conversation], [row]] = await Promise.all([
      query<{ id: string; job_id: string | null }>(
        "SELECT id, job_id FROM conversations WHERE id = (SELECT conversation FROM tasks WHERE id = $1) FOR NO KEY UPDATE",
        [key],
      ),
      query<{ body: string }>("SELECT body FROM tasks WHERE id = $1 FOR NO KEY UPDATE", [key]),
    ]);
    if (!conversation || !row) return {};
    const before: Task = JSON.parse(row.body);
    const task = change(before);
    if (!task) return { task: before };

    query(
      `UPDATE tasks SET state = $2, ended = $3, updated_at = $4, due_at = $5, body = $6, home = coalesce($7, home)
       WHERE id = $1`,
      [...columnsOf(task), extras.home],
    );
    addReceipt(query, task, extras.receipt);
    if (extras.memory !== undefined) {
      query("UPDATE conversations SET memory = $2 WHERE id = $1", [conversation.id, toColumn(extras.memory)]);
    }
    if (isFinal(task.state)) {
      query(
        `WITH s AS (DELETE FROM steps WHERE task_id = $2), c AS (DELETE FROM checkpoints WHERE thread_id = $2),
           b AS (DELETE FROM checkpoint_blobs WHERE thread_id = $2), w AS (DELETE FROM checkpoint_writes WHERE thread_id = $2)
         UPDATE conversations SET task_id = nullif(task_id, $2), updated_at = greatest(updated_at, $3) WHERE id = $1`,
        [conversation.id, key, Math.floor(task.updatedAt)],
      );
    }
    if (conversation.job_id || !isRunnable(task.state)) return { task };
    const id = randomUUID();
    query("UPDATE conversations SET job_id = $2 WHERE id = $1", [conversation.id, id]);
    this.jobs.add(query, [{ id, conversation: conversation.id }]);
    return { task, queued: true };
  }

  async get(id: string): Promise<Task | undefined> {
    return (await this.#tasks("WHERE id = $1", [toKey(id)]))[0];
  }

  async list({ owner, contextId, states, updatedSince = 0, after, limit }: TaskQuery) {
    const values: unknown[] = [];
    const bind = (value: unknown) => `$${values.push(value)}`;
    const conditions = [`owner = ${bind(toKey(owner))}`, `updated_at >= ${bind(Math.ceil(updatedSince))}`];
    if (contextId !== undefined) conditions.push(`conversation = ${bind(keyOf(owner, contextId))}`);
    if (states) conditions.push(`state = ANY(${bind(states)})`);
    if (states?.some(isFinal) === false) conditions.push("NOT ended");
    const from = `FROM tasks WHERE ${conditions.join(" AND ")}`;
    const later = after
      ? `AND (updated_at, id) < (${bind(Math.floor(after.updatedAt))}, ${bind(toKey(after.id))})`
      : "";
    const [row] = await this.db.query<{ total: number; bodies: string[] }>(
      `SELECT (SELECT count(*)::int ${from}) AS total,
         to_json(ARRAY(SELECT body ${from} ${later} ORDER BY updated_at DESC, id DESC LIMIT ${bind(limit)})) AS bodies`,
      values,
    );
    return { tasks: row?.bodies.map((body): Task => JSON.parse(body)) ?? [], total: row?.total ?? 0 };
  }

  async receipt(owner: string, messageId: string): Promise<(Receipt & { taskId: string }) | undefined> {
    const sql = "SELECT digest, task_id FROM receipts WHERE owner = $1 AND message_id = $2";
    const [row] = await this.db.query<{ digest: string; task_id: string }>(sql, [toKey(owner), toKey(messageId)]);
    return row && { messageId, digest: fromColumn(row.digest), taskId: fromColumn(row.task_id) };
  }

  due(now: number, limit: number): Promise<Task[]> {
    return this.#tasks("WHERE due_at <= $1 ORDER BY due_at LIMIT $2", [Math.floor(now), limit]);
  }

  async count(): Promise<{ submitted: number; working: number; waiting: number }> {
    const counts = { submitted: 0, working: 0, waiting: 0 };
    const sql = "SELECT state, count(*)::int AS n FROM tasks WHERE NOT ended GROUP BY state";
    for (const { state, n } of await this.db.query<{ state: string; n: number }>(sql)) {
      counts[state === "submitted" || state === "working" ? state : "waiting"] += n;
    }
    return counts;
  }

  async #tasks(clauses: string, values: unknown[]): Promise<Task[]> {
    const rows = await this.db.query<{ body: string }>(`SELECT body FROM tasks ${clauses}`, values);
    return rows.map(({ body }) => JSON.parse(body));
  }
}

function addReceipt(query: Query, { id, owner }: StoredTask, receipt: Receipt | undefined): void {
  if (!receipt) return;
  const row = [toKey(owner), toKey(receipt.messageId), toColumn(receipt.digest), toKey(id)];
  query("INSERT INTO receipts VALUES ($1, $2, $3, $4)", row);
}

function columnsOf(task: StoredTask): unknown[] {
  const { id, state, updatedAt, dueAt } = task;
  return [toKey(id), state, isFinal(state), Math.floor(updatedAt), dueAt && Math.ceil(dueAt), JSON.stringify(task)];
}
