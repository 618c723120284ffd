import { conversationKey, type SqlDialect, type SqlQuery } from "./sql-format.js";
import { isFinal, type OwnerRules, type StoredTask } from "./store.js";

const BATCH = 100;

/** The rows that replace a conversation that format 1 stored. Each id and owner is a key of the dialect's. */
export interface Reassignment {
  /** One for each new owner. One of them may count as the conversation from format 1; see `Lease.inherited`. */
  conversations: { id: string; owner: string; inherits: boolean }[];
  /** Those that have a new owner. */
  tasks: { id: string; owner: string; conversation: string; body: string }[];
  /** A memory that several callers wrote goes to none of them. */
  keepsMemory: boolean;
  /** Whether the old conversation has no task left. */
  isEmptied: boolean;
}

/** A conversation of format 1 that has yet to move to its owner. */
export interface Unassigned {
  id: string;
  /** Takes the rows of its tasks, oldest first. Returns undefined when nothing changes. */
  plan(tasks: { body: string }[]): Reassignment | undefined;
}

/** Finds the conversations for `Store.reassign`, a batch at a time. Move each batch before asking for the next. */
export async function* unassignedBatches<Task extends StoredTask>(
  query: SqlQuery,
  dialect: SqlDialect,
  rules: OwnerRules<Task>,
): AsyncGenerator<Unassigned[]> {
  for (const hasTasks of [true, false]) {
    const next = `SELECT id, owner FROM conversations c WHERE unassigned = ${dialect.true} AND id > $1
      AND ${hasTasks ? "" : "NOT"} EXISTS (SELECT 1 FROM tasks WHERE conversation = c.id) ORDER BY id LIMIT ${BATCH}`;
    for (let after: string | undefined = ""; after !== undefined; ) {
      const rows: { id: string; owner: string }[] = await query(next, [after]);
      const ownersIfEmpty = new Map<string, string | undefined>();
      for (const key of new Set(hasTasks ? [] : rows.map(({ owner }) => owner))) {
        const name = dialect.fromKey(key);
        ownersIfEmpty.set(key, name && (await rules.ofName(name)));
      }
      const batch = rows.map(({ id, owner }): Unassigned => {
        const old = { contextKey: id.slice(owner.length + 1), ownerIfEmpty: ownersIfEmpty.get(owner) };
        return { id, plan: (tasks) => planOf(old, tasks, rules, dialect) };
      });
      if (batch.length > 0) yield batch;
      after = rows.at(-1)?.id;
    }
  }
}

function planOf<Task extends StoredTask>(
  { contextKey, ownerIfEmpty }: { contextKey: string; ownerIfEmpty?: string },
  rows: { body: string }[],
  rules: OwnerRules<Task>,
  { toKey }: SqlDialect,
): Reassignment | undefined {
  const tasks = rows.map(({ body }): Task => JSON.parse(body));
  const after = tasks.map((task) => rules.ofTask(task) ?? task);
  const moved = after.filter((task, index) => task !== tasks[index]);
  const owners = tasks.length === 0 && ownerIfEmpty ? [ownerIfEmpty] : [...new Set(moved.map(({ owner }) => owner))];
  if (owners.length === 0) return undefined;
  const isEmptied = moved.length === tasks.length;
  const keepsMemory = isEmptied && owners.length === 1;
  const inheritor = keepsMemory ? owners[0] : after.find(({ state }) => !isFinal(state))?.owner;
  const keyFor = (owner: string) => conversationKey(toKey(owner), contextKey);
  return {
    conversations: owners.map((owner) => ({ id: keyFor(owner), owner: toKey(owner), inherits: owner === inheritor })),
    tasks: moved.map((task) => ({
      id: toKey(task.id),
      owner: toKey(task.owner),
      conversation: keyFor(task.owner),
      body: JSON.stringify(task),
    })),
    keepsMemory,
    isEmptied,
  };
}
