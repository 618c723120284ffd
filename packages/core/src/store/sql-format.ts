import type { Holder, Lease, LeaseWrite, StoredTask, TaskCounts, TaskState, WriteOptions } from "./store.js";
import { countedAs, inboxOf, isFinal, noTasks, OPEN_STATES } from "./store.js";

/** Runs a statement, whose parameters are written $1, $2 and so on, and returns its rows. */
export type SqlQuery = <Row = unknown>(sql: string, values?: (string | number)[]) => Promise<Row[]>;

/** How a database differs in the tables that both SQL stores have: `tasks`, `conversations`, `steps` and so on. */
export interface SqlDialect {
  /** Text as an indexed column holds it. */
  toKey(text: string): string;
  /** The text that `toKey` was given, or undefined if it cannot be told. */
  fromKey(key: string): string | undefined;
  /** What follows `FROM tasks` to make a query use this index, where the database has to be told. */
  usingIndex(name: string): string;
  /** Selects the strings of the JSON list $1. */
  listItems: string;
  /** Gives the memory of the conversation $1 to $2, unless that has one. Its pieces go with it. */
  copyMemory: string;
  /** Drops the memory of the conversation $1, and its place in the queue. */
  clearConversation: string;
  /** Selects format 1's three tables of checkpoints, with the columns named as in SQLite's. */
  format1: Record<"checkpoints" | "channels" | "writes", string>;
}

/**
 * Text as a database column holds it. SQLite cuts at a NUL, Postgres refuses one, and UTF-8 has no lone surrogates, so
 * these are escaped as in JSON.
 */
export const toColumn = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The text that `toColumn` was given. */
export const fromColumn = (column: string): string => JSON.parse(`"${column}"`);

/** The id of a conversation's row, from two keys, which never hold a line break. */
export const conversationKey = (owner: string, contextId: string): string =>
  owner === "" ? contextId : `${owner}\n${contextId}`;

/** A task's history is in the table `steps`, whose pages a write changes anyway. This starts its keys there. */
export const HISTORY_KEY = "~";

/** The condition for a row of `steps` that is a step. */
export const IS_STEP = `key NOT LIKE '${HISTORY_KEY}%'`;

/** The rows of `steps` that a write adds or removes, as columns hold them. */
export function stepRows({ steps = new Map<string, string>(), history }: LeaseWrite): [key: string, text: string][] {
  const rows = [...steps, ...(history ? [[HISTORY_KEY + history.key, history.text] as const] : [])];
  return rows.map(([key, text]) => [toColumn(key), toColumn(text)]);
}

/** The statements for `InsertOptions.stepsOf`. They take the keys of the old task and the new. */
export const COPY_STEPS = [
  `INSERT INTO steps SELECT $2, key, value FROM steps WHERE task_id = $1 AND ${IS_STEP}`,
  ...["task", "steps", "checkpoints"].map(
    (holder) => `INSERT INTO piece_holders SELECT '${holder} ' || $2, hash FROM piece_holders
                 WHERE holder = '${holder} ' || $1 ON CONFLICT DO NOTHING`,
  ),
];

/** How the table `piece_holders` names a holder, given the keys of its task and its conversation. */
export const holderKey = (holder: Holder, task: string, conversation: string): string =>
  `${holder} ${holder === "conversation" ? conversation : task}`;

/** A task's values for the columns `state`, `ended`, `updated_at`, `due_at`, `wake_at`, `inbox` and `body`. */
export function taskColumns(task: StoredTask, { toKey }: SqlDialect) {
  const time = (at: number | undefined) => (typeof at === "number" ? Math.ceil(at) : null);
  const inbox = inboxOf(task);
  const marks = [time(task.dueAt), time(task.wakeAt), inbox === undefined ? null : toKey(inbox)] as const;
  return [task.state, Number(isFinal(task.state)), Math.floor(task.updatedAt), ...marks, JSON.stringify(task)] as const;
}

/** The statement for `WriteOptions.spent` and its values, unless nothing was spent. */
export function addSpending(owner: string, spent: WriteOptions["spent"], { toKey }: SqlDialect) {
  if (!spent?.tokens && !spent?.cost) return undefined;
  const kept = (column: string) => `CASE WHEN s.resets_at > $5 THEN s.${column} ELSE 0 END + excluded.${column}`;
  const sql = `INSERT INTO spending AS s (owner, tokens, cost, resets_at) VALUES ($1, $2, $3, $4)
    ON CONFLICT (owner) DO UPDATE SET tokens = ${kept("tokens")}, cost = ${kept("cost")},
      resets_at = CASE WHEN s.resets_at > $5 THEN s.resets_at ELSE excluded.resets_at END`;
  return { sql, values: [toKey(owner), spent.tokens, spent.cost, Math.ceil(spent.resetsAt), Math.floor(spent.at)] };
}

/** A row of a statement that counts open tasks. */
export interface CountRow {
  state: TaskState;
  n: unknown;
}

/** Selects the `CountRow`s of the owner $1. Naming the states lets it use their index. */
export const OWNER_COUNTS = `SELECT state, count(*) AS n FROM tasks
  WHERE NOT ended AND state IN ('${OPEN_STATES.join("', '")}') AND owner = $1 GROUP BY state`;

/** Adds those rows up. */
export function countsOf(rows: CountRow[]): TaskCounts {
  const counts = noTasks();
  for (const { state, n } of rows) counts[countedAs(state)] += Number(n);
  return counts;
}

/** The columns that a run of a task starts from. */
export interface RunRow {
  body: string;
  memory?: string | null;
  steps: { key: string; value: string }[] | null;
}

/** Decodes what a run of a task starts from. */
export function fromRunRow<Task>({ body, memory, steps }: RunRow): Pick<Lease<Task>, "task" | "steps" | "memory"> {
  return {
    task: JSON.parse(body),
    steps: new Map(steps?.map(({ key, value }) => [fromColumn(key), fromColumn(value)])),
    memory: typeof memory === "string" ? fromColumn(memory) : undefined,
  };
}
