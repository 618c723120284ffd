import { type OwnerRules, type StoredTask, type Unassigned, unassignedBatches } from "@bradk/core/spi";
import type { Database } from "./database.js";
import { DIALECT } from "./schema.js";

/** See `Store.reassign`. Each conversation moves whole, so the next start goes on where a killed one stopped. */
export async function reassign<Task extends StoredTask>(db: Database, rules: OwnerRules<Task>): Promise<void> {
  for await (const batch of unassignedBatches(db.query, DIALECT, rules))
    await Promise.all(batch.map((old) => db.write(() => move(db, old))));
}

function move(db: Database, old: Unassigned): void {
  const plan = old.plan(db.all("SELECT body FROM tasks WHERE conversation = ? ORDER BY seq", old.id));
  if (!plan) return;
  for (const { id, owner, inherits } of plan.conversations) {
    const sql = `INSERT OR IGNORE INTO conversations (id, owner, updated_at, inherited)
                 SELECT ?, ?, updated_at, inherited AND ? FROM conversations WHERE id = ?`;
    db.run(sql, id, owner, Number(inherits), old.id);
    if (inherits) db.run("UPDATE conversations SET inherited = 0 WHERE id = ?", old.id);
    if (plan.keepsMemory) db.run("UPDATE OR IGNORE memories SET conversation = ? WHERE conversation = ?", id, old.id);
  }
  for (const { id, owner, conversation, body } of plan.tasks) {
    db.run("UPDATE tasks SET conversation = ?, owner = ?, body = ? WHERE id = ?", conversation, owner, body, id);
    db.run("UPDATE OR IGNORE receipts SET owner = ? WHERE task_id = ?", owner, id);
  }
  db.run("DELETE FROM memories WHERE conversation = ?", old.id);
  if (plan.isEmptied) db.run("DELETE FROM conversations WHERE id = ?", old.id);
}
