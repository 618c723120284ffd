import { conversationKey, type SqlDialect, type SqlQuery } from "./sql-format.js";
import { isFinal, type OwnerRules, type StoredTask } from "./store.js";

const BATCH = 100;

/** Selects what `Unassigned.move` takes, given the conversation's id. */
export const TASKS_TO_MOVE = "SELECT body FROM tasks WHERE conversation = $1 ORDER BY seq";

/** Starts a statement in the caller's transaction. They run in order. */
type Run = (sql: string, values: (string | number)[]) => unknown;

/** A conversation of format 1 that has yet to move to its owner. */
export interface Unassigned {
  id: string;
  /** Moves it, if any of it has an owner now. Returns the ids of the conversations that it wrote. */
  move(tasks: { body: string }[], run: Run): string[];
}

/** Finds the conversations for `Store.reassign`, a batch at a time. Move each batch before asking for the next. */
export async function* unassignedBatches<Task extends StoredTask>(
  query: SqlQuery,
  dialect: SqlDialect,
  rules: OwnerRules<Task>,
): AsyncGenerator<Unassigned[]> {
  for (const hasTasks of [true, false]) {
    const next = `SELECT id, owner FROM conversations c WHERE unassigned AND id > $1
      AND ${hasTasks ? "" : "NOT"} EXISTS (SELECT 1 FROM tasks WHERE conversation = c.id) ORDER BY id LIMIT ${BATCH}`;
    for (let after: string | undefined = ""; after !== undefined; ) {
      const rows: { id: string; owner: string }[] = await query(next, [after]);
      const ownersIfEmpty = new Map<string, string | undefined>();
      for (const key of new Set(hasTasks ? [] : rows.map(({ owner }) => owner))) {
        const name = dialect.fromKey(key);
        ownersIfEmpty.set(key, name && (await rules.ofName(name)));
      }
      const batch = rows.map(
        (old): Unassigned => ({
          id: old.id,
          move: (tasks, run) =>
            move({ ...old, tasks, ownerIfEmpty: ownersIfEmpty.get(old.owner) }, rules, dialect, run),
        }),
      );
      if (batch.length > 0) yield batch;
      after = rows.at(-1)?.id;
    }
  }
}

function move<Task extends StoredTask>(
  old: { id: string; owner: string; tasks: { body: string }[]; ownerIfEmpty?: string },
  rules: OwnerRules<Task>,
  { toKey, copyMemory, clearConversation }: SqlDialect,
  run: Run,
): string[] {
  const tasks = old.tasks.map(({ body }): Task => JSON.parse(body));
  const after = tasks.map((task) => rules.ofTask(task) ?? task);
  const moved = after.filter((task, index) => task !== tasks[index]);
  const owners = new Set(tasks.length === 0 && old.ownerIfEmpty ? [old.ownerIfEmpty] : moved.map(({ owner }) => owner));
  if (owners.size === 0) return [];
  const isEmptied = moved.length === tasks.length;
  // A memory that several callers wrote goes to none of them.
  const movesWhole = isEmptied && owners.size === 1;
  const idFor = (owner: string) => conversationKey(toKey(owner), old.id.slice(old.owner.length + 1));
  for (const owner of owners) {
    // One of the new conversations may count as that from format 1; see `Lease.inherited`.
    const inherits = movesWhole || owner === after.find(({ state }) => !isFinal(state))?.owner;
    // The update changes nothing, but locks a row that is there already.
    const insert = `INSERT INTO conversations (id, owner, updated_at, inherited)
      SELECT $2, $3, updated_at, inherited AND $4 FROM conversations WHERE id = $1
      ON CONFLICT (id) DO UPDATE SET owner = excluded.owner`;
    run(insert, [old.id, idFor(owner), toKey(owner), Number(inherits)]);
    if (inherits && !isEmptied) run("UPDATE conversations SET inherited = false WHERE id = $1", [old.id]);
    if (movesWhole) run(copyMemory, [old.id, idFor(owner)]);
  }
  for (const task of moved) {
    const keys = [task.id, task.owner].map(toKey);
    const update = `UPDATE tasks SET owner = $2, conversation = $3, body = $4,
      inbox = CASE WHEN inbox IS NOT NULL THEN $2 END WHERE id = $1`;
    run(update, [...keys, idFor(task.owner), JSON.stringify(task)]);
    const taken = "SELECT 1 FROM receipts WHERE owner = $2 AND message_id = r.message_id";
    run(`UPDATE receipts AS r SET owner = $2 WHERE task_id = $1 AND NOT EXISTS (${taken})`, keys);
  }
  run(clearConversation, [old.id]);
  if (isEmptied) run("DELETE FROM conversations WHERE id = $1", [old.id]);
  return [old.id, ...[...owners].map(idFor)];
}
