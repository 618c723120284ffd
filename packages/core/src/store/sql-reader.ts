import { format1Checkpoints } from "./format-1-checkpoints.js";
import type { CountRow, SqlDialect, SqlQuery } from "./sql-format.js";
import { conversationKey, countsOf, fromColumn, fromRunRow, HISTORY_KEY, IS_STEP } from "./sql-format.js";
import type { Receipt, Spending, StoredTask, TaskCounts, TaskQuery, TaskState } from "./store.js";
import { isFinal, OPEN_STATES, PAGE_BYTES } from "./store.js";

/** The methods of `Store` that only read, for the tables that the SQLite and Postgres stores have in common. */
export abstract class SqlReader<Task extends StoredTask> {
  protected abstract readonly query: SqlQuery;

  constructor(private readonly dialect: SqlDialect) {}

  async get(id: string): Promise<Task | undefined> {
    return bodiesOf<Task>(await this.query("SELECT body FROM tasks WHERE id = $1", [this.dialect.toKey(id)]))[0];
  }

  async list({ owner, contextId, inbox, states, updatedSince = 0, after, limit, uncounted }: TaskQuery) {
    const { toKey, usingIndex } = this.dialect;
    const values: (string | number)[] = [];
    const bind = (value: string | number) => `$${values.push(value)}`;
    const where = [`updated_at >= ${bind(Math.ceil(updatedSince))}`];
    if (owner !== undefined) where.push(`owner = ${bind(toKey(owner))}`);
    if (inbox !== undefined) where.push(`inbox = ${bind(toKey(inbox))}`);
    if (contextId !== undefined)
      where.push(`conversation = ${bind(conversationKey(toKey(owner ?? ""), toKey(contextId)))}`);
    if (states) where.push(`state IN (${states.map(bind).join() || "NULL"})`);
    const isOpen = states?.some(isFinal) === false;
    if (isOpen || states?.every(isFinal)) where.push(isOpen ? "NOT ended" : "ended");
    const index =
      contextId !== undefined ? "tasks_conversation" : inbox !== undefined ? "tasks_inbox" : isOpen && "tasks_open";
    const from = `FROM tasks ${index && states?.length !== 0 ? usingIndex(index) : ""} WHERE ${where.join(" AND ")}`;
    const later = after && `AND (updated_at, id) < (${bind(Math.floor(after.updatedAt))}, ${bind(toKey(after.id))})`;
    const order = "updated_at DESC, id DESC";
    const count = uncounted ? "SELECT 0 AS total" : `SELECT CAST(count(*) AS integer) AS total ${from}`;
    const page = pageOf(`${from} ${later ?? ""}`, order, bind(limit));
    // One statement, so that the total and the page agree.
    const rows = await this.query<{ total: number; id: string | null; body: string | null }>(
      `SELECT total, id, body FROM (${count}) AS matching LEFT JOIN (${page}) AS page ON true ORDER BY ${order}`,
      values,
    );
    const more = rows.some(({ id, body }) => id !== null && body === null);
    return { tasks: bodiesOf<Task>(rows), total: rows[0]?.total ?? 0, more };
  }

  pieces(hashes: string[]): Promise<Map<string, string>> {
    return readPieces(this.query, this.dialect, hashes);
  }

  async history(id: string): Promise<Map<string, string>> {
    const sql = `SELECT key, value FROM steps WHERE task_id = $1 AND NOT ${IS_STEP}`;
    const rows = await this.query<{ key: string; value: string }>(sql, [this.dialect.toKey(id)]);
    return new Map(rows.map(({ key, value }) => [fromColumn(key).slice(HISTORY_KEY.length), fromColumn(value)]));
  }

  async receipt(owner: string, messageId: string): Promise<(Receipt & { taskId: string }) | undefined> {
    const sql = "SELECT digest, task_id FROM receipts WHERE owner = $1 AND message_id = $2";
    const keys = [owner, messageId].map(this.dialect.toKey);
    const [row] = await this.query<{ digest: string; task_id: string }>(sql, keys);
    return row && { messageId, digest: fromColumn(row.digest), taskId: fromColumn(row.task_id) };
  }

  async due(now: number, limit: number, field = "dueAt"): Promise<Task[]> {
    const column = field === "dueAt" ? "due_at" : "wake_at";
    const sql = `${pageOf(`FROM tasks WHERE ${column} <= $1`, column, "$2")} ORDER BY ${column}`;
    return bodiesOf(await this.query(sql, [Math.floor(now), limit]));
  }

  async count(states: readonly TaskState[] = OPEN_STATES): Promise<TaskCounts> {
    const list = OPEN_STATES.filter((state) => states.includes(state)).join("', '");
    const sql = `SELECT state, count(*) AS n FROM tasks WHERE NOT ended AND state IN ('${list}') GROUP BY state`;
    return countsOf(await this.query<CountRow>(sql));
  }

  async spending(owner: string): Promise<Spending | undefined> {
    const sql = "SELECT tokens, cost, resets_at FROM spending WHERE owner = $1";
    const [row] = await this.query<Record<string, unknown>>(sql, [this.dialect.toKey(owner)]);
    return row && { tokens: Number(row.tokens), cost: Number(row.cost), resetsAt: Number(row.resets_at) };
  }
}

/** Selects up to `limit` tasks and one more. A body is read only for those that are on the page. */
function pageOf(from: string, order: string, limit: string): string {
  const sizes = `SELECT id, updated_at, due_at, wake_at, octet_length(body) AS size ${from} ORDER BY ${order} LIMIT ${limit} + 1`;
  const isOnPage = `row_number() OVER earlier <= ${limit} AND sum(size) OVER earlier - size < ${PAGE_BYTES}`;
  return `SELECT id, updated_at, due_at, wake_at, CASE WHEN ${isOnPage} THEN (SELECT body FROM tasks WHERE id = sizes.id) END AS body
          FROM (${sizes}) AS sizes WINDOW earlier AS (ORDER BY ${order} ROWS UNBOUNDED PRECEDING)`;
}

async function readPieces(query: SqlQuery, { listItems }: SqlDialect, hashes: string[]) {
  const sql = `SELECT hash, value FROM pieces WHERE hash IN (${listItems})`;
  const rows = await query<{ hash: string; value: string }>(sql, [JSON.stringify(hashes)]);
  return new Map(rows.map(({ hash, value }) => [hash, fromColumn(value)]));
}

const bodiesOf = <Task>(rows: { body: string | null }[]): Task[] =>
  rows.flatMap(({ body }) => (body === null ? [] : [JSON.parse(body)]));

/** Does the reading of `Store.inspect`, on a connection of its own whose transactions each see one snapshot. */
export async function* readOpenTasks<Task>(query: SqlQuery, dialect: SqlDialect, format: number) {
  const pieces = (hashes: string[]) => readPieces(query, dialect, hashes);
  const stepsSql = `SELECT key, value FROM steps WHERE task_id = $1 AND ${IS_STEP}`;
  // The plus keeps SQLite on the index of open tasks.
  for (const { id } of await query<{ id: string }>("SELECT id FROM tasks WHERE NOT ended ORDER BY +seq")) {
    // One snapshot for each task, so that it agrees with its steps while it runs.
    await query("BEGIN");
    try {
      const [row] = await query<{ body: string }>("SELECT body FROM tasks WHERE id = $1 AND NOT ended", [id]);
      const steps = await query<{ key: string; value: string }>(stepsSql, [id]);
      if (format === 1) for await (const step of format1Checkpoints(query, dialect, id)) steps.push(step);
      if (row) yield { ...fromRunRow<Task>({ ...row, steps }), pieces };
    } finally {
      await query("ROLLBACK");
    }
  }
}
