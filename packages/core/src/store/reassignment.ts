import { isFinal, type OwnerRules, type StoredTask } from "./store.js";

/** What becomes of a conversation that format 1 stored. */
export interface Reassignment<Task> {
  /** Each gets a conversation of that id. */
  owners: string[];
  /** Those that have a new owner. */
  tasks: Task[];
  /** Whose conversation counts as the one from format 1; see `Lease.inherited`. */
  heir?: string;
  /** A memory that several callers wrote goes to none of them. */
  keepsMemory: boolean;
}

/** `tasks` come oldest first, and `ownerIfEmpty` is for a conversation with none. Undefined when nothing changes. */
export function reassignment<Task extends StoredTask>(
  tasks: Task[],
  rules: OwnerRules<Task>,
  ownerIfEmpty: string | undefined,
): Reassignment<Task> | undefined {
  const after = tasks.map((task) => rules.ofTask(task) ?? task);
  const moved = after.filter((task, index) => task !== tasks[index]);
  const owners = tasks.length === 0 && ownerIfEmpty ? [ownerIfEmpty] : [...new Set(moved.map(({ owner }) => owner))];
  if (owners.length === 0) return undefined;
  const undivided = owners.length === 1 && moved.length === tasks.length;
  const heir = undivided ? owners[0] : after.find(({ state }) => !isFinal(state))?.owner;
  return { owners, tasks: moved, heir, keepsMemory: undivided };
}
