// The SQL that writes tasks. Each write locks the task's conversation first, which orders it with that one's leases.
import { BradkError } from "@bradk/core";
import type { Change, CountRow, InsertOptions, LeaseWrite, StoredTask } from "@bradk/core/spi";
import {
  addSpending,
  COPY_STEPS,
  conversationKey,
  countsOf,
  holderKey,
  isRunnable,
  OWNER_COUNTS,
  stepRows,
  taskColumns,
  toColumn,
} from "@bradk/core/spi";
import type { Query } from "./database.js";
import type { Jobs } from "./jobs.js";
import { changePieces } from "./pieces.js";
import { DIALECT, toKey } from "./stored-key.js";

/** What goes with a task's write. */
export interface Extras extends LeaseWrite, Pick<InsertOptions, "receipt" | "check" | "stepsOf"> {
  /** The replica that should run the task. */
  home?: string;
  /** The token of the lease that it is made under. */
  token?: string;
}

/** A task as it is after a write, the version of its row, and whether that write put a job on the queue. */
export type Written<Task> = Promise<{ task?: Task; version?: Promise<string>; queued?: boolean }>;

const conversationOf = ({ owner, contextId }: StoredTask) => conversationKey(toKey(owner), toKey(contextId));

export async function insertTask<Task extends StoredTask>(
  query: Query,
  jobs: Jobs,
  task: Task,
  extras: Extras,
): Written<Task> {
  const conversation = conversationOf(task);
  if (extras.check) {
    const owner = [toKey(task.owner)];
    query("SELECT pg_advisory_xact_lock(hashtextextended('bradk owner ' || current_schema || $1, 0))", owner);
    extras.check(countsOf(await query<CountRow>(OWNER_COUNTS, owner)));
  }
  query(
    `WITH conversation AS (INSERT INTO conversations AS c (id, owner, updated_at) VALUES ($10, $11, $4)
       ON CONFLICT (id) DO UPDATE SET updated_at = greatest(c.updated_at, $4) RETURNING id)
     INSERT INTO tasks (id, state, ended, updated_at, due_at, wake_at, inbox, body, home, conversation, owner)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, (SELECT id FROM conversation), $11)`,
    [toKey(task.id), ...taskColumns(task, DIALECT), extras.home, conversation, toKey(task.owner)],
  );
  addReceipt(query, task, extras.receipt);
  savePieces(query, task, extras);
  if (extras.stepsOf !== undefined) await copySteps(query, toKey(extras.stepsOf), toKey(task.id));
  return { task, queued: await jobs.enqueue(query, [conversation]) };
}

/** The lock keeps retention off the old task, and so off its pieces. */
async function copySteps(query: Query, from: string, to: string): Promise<void> {
  const found = await query("SELECT FROM tasks WHERE id = $1 FOR KEY SHARE", [from]);
  if (found.length === 0) throw new BradkError("not_found", "The task was not found.");
  for (const sql of COPY_STEPS) query(sql, [from, to]);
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
    query<{ body: string; xmin: string }>("SELECT body, xmin FROM tasks WHERE id = $1 FOR NO KEY UPDATE", [key]),
  ]);
  if (!conversation || !row) return {};
  const before: Task = JSON.parse(row.body);
  const task = change(before);
  if (!task) return { task: before, version: Promise.resolve(row.xmin) };
  addReceipt(query, task, extras.receipt);
  const version = saveTask(query, task, row.xmin, extras);
  version.catch(() => {}); // it goes out with the commit, which its failure would fail
  const needsJob = !conversation.job_id && isRunnable(task.state);
  return { task, version, queued: needsJob && (await jobs.enqueue(query, [conversation.id])) };
}

/** Writes a task whose row is at `version`, and returns the next. It is one statement unless pieces or spending change. */
export async function saveTask(query: Query, task: StoredTask, version: string, extras: Extras): Promise<string> {
  const { home, memory, spent } = extras;
  savePieces(query, task, extras);
  const sql = "SELECT save_task($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) AS version";
  const columns = taskColumns(task, DIALECT);
  const values = [
    ...stepValues(task, extras),
    version,
    ...columns,
    home,
    memory && toColumn(memory),
    task.keepsSteps === true,
  ];
  const saved = query<{ version: string }>(sql, values);
  // Last, since all of an owner's tasks share this row, and so hold its lock for the least time.
  const spending = addSpending(task.owner, spent, DIALECT);
  if (spending) query(spending.sql, spending.values);
  return String((await saved)[0]?.version);
}

/** As `saveTask`, for the steps alone. */
export async function saveSteps(query: Query, task: StoredTask, extras: Extras): Promise<void> {
  savePieces(query, task, extras);
  await query("SELECT save_steps($1, $2, $3, $4, $5)", stepValues(task, extras));
}

function stepValues(task: StoredTask, extras: Extras): unknown[] {
  const rows = stepRows(extras);
  return [conversationOf(task), extras.token, toKey(task.id), rows.map(([key]) => key), rows.map(([, text]) => text)];
}

function savePieces(query: Query, task: StoredTask, { pieces = [] }: Extras): void {
  changePieces(query, pieces, (holder) => holderKey(holder, toKey(task.id), conversationOf(task)));
}

function addReceipt(query: Query, { id, owner }: StoredTask, receipt: Extras["receipt"]): void {
  if (!receipt) return;
  const row = [toKey(owner), toKey(receipt.messageId), toColumn(receipt.digest), toKey(id)];
  query("INSERT INTO receipts VALUES ($1, $2, $3, $4)", row);
}
