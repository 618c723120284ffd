import { format1Checkpoints } from "./format-1-checkpoints.js";
import { conversationKey, fromColumn, fromRunRow, type SqlDialect, type SqlQuery } from "./sql-format.js";
import type { Receipt, StoredTask, TaskQuery, TaskState } from "./store.js";
import { countedAs, isFinal, PAGE_BYTES } from "./store.js";

/** The methods of `Store` that only read, for the tables that the SQLite and Postgres stores have in common. */
export abstract class SqlReader<Task extends StoredTask> {
  protected abstract readonly query: SqlQuery;

  constructor(private readonly dialect: SqlDialect) {}

  async get(id: string): Promise<Task | undefined> {
    return bodiesOf<Task>(await this.query("SELECT body FROM tasks WHERE id = $1", [this.dialect.toKey(id)]))[0];
  }

  async list({ owner, contextId, states, updatedSince = 0, after, limit }: TaskQuery) {
    const { toKey, conversationIndex } = this.dialect;
    const values: (string | number)[] = [];
    const bind = (value: string | number) => `$${values.push(value)}`;
    const where = [`owner = ${bind(toKey(owner))}`, `updated_at >= ${bind(Math.ceil(updatedSince))}`];
    if (contextId !== undefined) where.push(`conversation = ${bind(conversationKey(toKey(owner), toKey(contextId)))}`);
    if (states) where.push(`state IN (${states.map(bind).join() || "NULL"})`);
    if (states?.some(isFinal) === false) where.push("NOT ended");
    const from = `FROM tasks ${contextId === undefined ? "" : conversationIndex} WHERE ${where.join(" AND ")}`;
    const later = after && `AND (updated_at, id) < (${bind(Math.floor(after.updatedAt))}, ${bind(toKey(after.id))})`;
    const order = "updated_at DESC, id DESC";
    const count = `SELECT CAST(count(*) AS integer) AS total ${from}`;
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

  async receipt(owner: string, messageId: string): Promise<(Receipt & { taskId: string }) | undefined> {
    const sql = "SELECT digest, task_id FROM receipts WHERE owner = $1 AND message_id = $2";
    const keys = [owner, messageId].map(this.dialect.toKey);
    const [row] = await this.query<{ digest: string; task_id: string }>(sql, keys);
    return row && { messageId, digest: fromColumn(row.digest), taskId: fromColumn(row.task_id) };
  }

  async due(now: number, limit: number): Promise<Task[]> {
    const sql = `${pageOf("FROM tasks WHERE due_at <= $1", "due_at", "$2")} ORDER BY due_at`;
    return bodiesOf(await this.query(sql, [Math.floor(now), limit]));
  }

  async count(): Promise<{ submitted: number; working: number; waiting: number }> {
    const counts = { submitted: 0, working: 0, waiting: 0 };
    const sql = "SELECT state, count(*) AS n FROM tasks WHERE NOT ended GROUP BY state";
    for (const { state, n } of await this.query<{ state: TaskState; n: unknown }>(sql))
      counts[countedAs(state)] += Number(n);
    return counts;
  }
}

/** Selects up to `limit` tasks and one more. A body is read only for those that are on the page. */
function pageOf(from: string, order: string, limit: string): string {
  const sizes = `SELECT id, updated_at, due_at, octet_length(body) AS size ${from} ORDER BY ${order} LIMIT ${limit} + 1`;
  const isOnPage = `row_number() OVER earlier <= ${limit} AND sum(size) OVER earlier - size < ${PAGE_BYTES}`;
  return `SELECT id, updated_at, CASE WHEN ${isOnPage} THEN (SELECT body FROM tasks WHERE id = sizes.id) END AS body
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
  const stepsSql = "SELECT key, value FROM steps WHERE task_id = $1";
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
