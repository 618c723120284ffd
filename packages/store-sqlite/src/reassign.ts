import { conversationKey, fromColumn, type OwnerRules, reassignment, type StoredTask, toColumn } from "@bradk/core/spi";
import type { Database } from "./database.js";

const BATCH = 200;

interface Conversation {
  id: string;
  owner: string;
  updated_at: number;
  inherited: number;
}

/** See `Store.reassign`. Each conversation moves whole, so the next start goes on where a killed one stopped. */
export async function reassign<Task extends StoredTask>(db: Database, rules: OwnerRules<Task>): Promise<void> {
  const next = `SELECT * FROM conversations c WHERE unassigned = 1 AND id > ?
                AND EXISTS (SELECT 1 FROM tasks WHERE conversation = c.id) = ? ORDER BY id LIMIT ${BATCH}`;
  for (const hasTasks of [1, 0]) {
    for (let after: string | undefined = ""; after !== undefined; ) {
      const batch: Conversation[] = db.all(next, after, hasTasks);
      const owners = hasTasks ? [] : await Promise.all(batch.map(({ owner }) => rules.ofName(fromColumn(owner))));
      await Promise.all(batch.map((old, index) => db.write(() => move(db, old, rules, owners[index]))));
      after = batch.at(-1)?.id;
    }
  }
}

function move<Task extends StoredTask>(db: Database, old: Conversation, rules: OwnerRules<Task>, ifEmpty?: string) {
  const rows = db.all<{ body: string }>("SELECT body FROM tasks WHERE conversation = ? ORDER BY seq", old.id);
  const tasks = rows.map(({ body }): Task => JSON.parse(body));
  const plan = reassignment(tasks, rules, ifEmpty);
  if (!plan) return;
  const keyFor = (owner: string) => conversationKey(toColumn(owner), old.id.slice(old.owner.length + 1));
  for (const owner of plan.owners) {
    const sql = "INSERT OR IGNORE INTO conversations (id, owner, updated_at, inherited) VALUES (?, ?, ?, ?)";
    db.run(sql, keyFor(owner), toColumn(owner), old.updated_at, owner === plan.heir ? old.inherited : 0);
    if (plan.keepsMemory)
      db.run("UPDATE OR IGNORE memories SET conversation = ? WHERE conversation = ?", keyFor(owner), old.id);
  }
  for (const task of plan.tasks) {
    const [owner, id] = [toColumn(task.owner), toColumn(task.id)];
    const sql = "UPDATE tasks SET conversation = ?, owner = ?, body = ? WHERE id = ?";
    db.run(sql, keyFor(task.owner), owner, JSON.stringify(task), id);
    db.run("UPDATE OR IGNORE receipts SET owner = ? WHERE task_id = ?", owner, id);
  }
  db.run("DELETE FROM memories WHERE conversation = ?", old.id);
  if (plan.tasks.length === tasks.length) db.run("DELETE FROM conversations WHERE id = ?", old.id);
  else if (plan.owners.includes(plan.heir ?? "")) db.run("UPDATE conversations SET inherited = 0 WHERE id = ?", old.id);
}
