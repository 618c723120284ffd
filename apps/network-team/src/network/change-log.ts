import { z } from "zod";
import type { Applied, Cells, Change } from "./cells.js";

/** What a bradk agent sends in the `_meta` of a call. With no auth, it names nobody. */
const Meta = z
  .object({
    "bradk/requester": z.string(),
    "bradk/approver": z.string(),
    "bradk/task-id": z.string(),
    "bradk/idempotency-key": z.string(),
  })
  .partial();

/** A change, with who asked for it, who approved it, and the task that made it. */
export type AuditEntry = Change & { requester?: string; approver?: string; task_id?: string };

/** Applies each change once, however often it is sent, and keeps a record. */
export class ChangeLog {
  /** Oldest first. */
  readonly entries: AuditEntry[] = [];
  readonly #results = new Map<string, Applied>();

  constructor(private readonly cells: Cells) {}

  apply(change: Change, sent: object = {}): Applied {
    const meta = Meta.parse(sent);
    const key = meta["bradk/idempotency-key"];
    const earlier = key && this.#results.get(key);
    if (earlier) return earlier;

    const applied = this.cells.apply(change);
    if (key) this.#results.set(key, applied);
    const { "bradk/requester": requester, "bradk/approver": approver, "bradk/task-id": task_id } = meta;
    this.entries.push({ ...change, requester, approver, task_id });
    return applied;
  }
}
