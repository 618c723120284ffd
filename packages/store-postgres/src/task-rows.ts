// The SQL that writes tasks. Each write locks the task's conversation first, which orders it with that one's leases.
import type { Change, LeaseWrite, Receipt, StoredTask } from "@bradk/core/spi";
import { conversationKey, holderKey, isFinal, isRunnable, taskColumns, toColumn } from "@bradk/core/spi";
import type { Query } from "./database.js";
import type { Jobs } from "./jobs.js";
import { changePieces } from "./pieces.js";
import { toKey } from "./stored-key.js";

/** What goes with a task's write. */
export interface Extras extends LeaseWrite {
  receipt?: Receipt;
  /** The replica that should run the task. */
  home?: string;
}

/** A task as it is after a write, and whether that write put a job on the queue. */
export type Written<Task> = Promise<{ task?: Task; queued?: boolean }>;

export async function insertTask<Task extends StoredTask>(
  query: Query,
  jobs: Jobs,
  task: Task,
  extras: Extras,
): Written<Task> {
  const owner = toKey(task.owner);
  const conversation = conversationKey(owner, toKey(task.contextId));
  query(
    `INSERT INTO conversations AS c (id, owner, updated_at) VALUES ($1, $2, $3)
     ON CONFLICT (id) DO UPDATE SET updated_at = greatest(c.updated_at, $3)`,
    [conversation, owner, Math.floor(task.updatedAt)],
  );
  query(
    `INSERT INTO tasks (id, state, ended, updated_at, due_at, body, home, conversation, owner)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
    [toKey(task.id), ...taskColumns(task), extras.home, conversation, owner],
  );
  addReceipt(query, task, extras.receipt);
  saveSteps(query, toKey(task.id), conversation, extras);
  return { task, queued: await jobs.enqueue(query, [conversation]) };
}

export async function changeTask<Task extends StoredTask>(
  query: Query,
  jobs: Jobs,
  taskId: string,
  change: Change<Task>,
  extras: Extras,
): Written<Task> {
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
    [key, ...taskColumns(task), extras.home],
  );
  addReceipt(query, task, extras.receipt);
  if (extras.memory !== undefined) {
    query("UPDATE conversations SET memory = $2 WHERE id = $1", [conversation.id, toColumn(extras.memory)]);
  }
  saveSteps(query, key, conversation.id, extras);
  if (isFinal(task.state)) {
    const sql = `WITH s AS (DELETE FROM steps WHERE task_id = $2),
        p AS (DELETE FROM piece_holders WHERE holder IN ('steps ' || $2, 'checkpoints ' || $2))
      UPDATE conversations SET task_id = nullif(task_id, $2), updated_at = greatest(updated_at, $3) WHERE id = $1`;
    query(sql, [conversation.id, key, Math.floor(task.updatedAt)]);
  }
  if (conversation.job_id || !isRunnable(task.state)) return { task };
  return { task, queued: await jobs.enqueue(query, [conversation.id]) };
}

export function saveSteps(query: Query, key: string, conversation: string, { steps, pieces = [] }: LeaseWrite): void {
  changePieces(query, pieces, (holder) => holderKey(holder, key, conversation));
  if (!steps?.size) return;
  const sql = `WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]) AS given (key, value)),
      removed AS (DELETE FROM steps WHERE task_id = $1 AND key IN (SELECT key FROM given WHERE value = ''))
    INSERT INTO steps SELECT $1, key, value FROM given WHERE value <> ''
    ON CONFLICT (task_id, key) DO UPDATE SET value = excluded.value`;
  query(sql, [key, [...steps.keys()].map(toColumn), [...steps.values()].map(toColumn)]);
}

function addReceipt(query: Query, { id, owner }: StoredTask, receipt: Receipt | undefined): void {
  if (!receipt) return;
  const row = [toKey(owner), toKey(receipt.messageId), toColumn(receipt.digest), toKey(id)];
  query("INSERT INTO receipts VALUES ($1, $2, $3, $4)", row);
}
