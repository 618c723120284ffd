import { byText, SortedList } from "./sorted-list.js";
import { countedAs, inboxOf, isFinal, newestFirst, noTasks, type Position, type StoredTask } from "./store.js";

type DueField = "dueAt" | "wakeAt";
const DUE_FIELDS = ["dueAt", "wakeAt"] as const;

const soonest = (field: DueField) => (a: StoredTask, b: StoredTask) =>
  Number(a[field]) - Number(b[field]) || byText(a.id, b.id);

/** Finds the memory store's tasks by when they are due and by their inbox, and counts those that are open. */
export class MemoryIndex<Entry extends StoredTask> {
  readonly counts = noTasks();
  readonly #byOwner = new Map<string, ReturnType<typeof noTasks>>();
  readonly #inboxes = new Map<string, SortedList<Position, Entry>>();
  readonly #due = {
    dueAt: new SortedList<StoredTask, Entry>(soonest("dueAt")),
    wakeAt: new SortedList<StoredTask, Entry>(soonest("wakeAt")),
  };

  /** An entry is deleted before it changes, and added again afterwards. */
  add(entry: Entry): void {
    this.#count(entry, 1);
    for (const field of DUE_FIELDS) if (entry[field] !== undefined) this.#due[field].add(entry);
    const name = inboxOf(entry);
    if (name === undefined) return;
    const inbox = this.#inboxes.get(name) ?? new SortedList<Position, Entry>(newestFirst);
    this.#inboxes.set(name, inbox);
    inbox.add(entry);
  }

  delete(entry: Entry): void {
    this.#count(entry, -1);
    for (const field of DUE_FIELDS) if (entry[field] !== undefined) this.#due[field].delete(entry);
    const name = inboxOf(entry);
    if (name === undefined) return;
    this.#inboxes.get(name)?.delete(entry);
    if (this.#inboxes.get(name)?.size === 0) this.#inboxes.delete(name);
  }

  countsOf(owner: string) {
    return this.#byOwner.get(owner) ?? noTasks();
  }

  inbox(name: string, after?: Position): Iterable<Entry> {
    return this.#inboxes.get(name)?.after(after) ?? [];
  }

  due(now: number, limit: number, field: DueField): Entry[] {
    const due: Entry[] = [];
    for (const entry of this.#due[field].after()) {
      if (Number(entry[field]) > now || due.length === limit) break;
      due.push(entry);
    }
    return due;
  }

  #count({ state, owner }: Entry, change: 1 | -1): void {
    if (isFinal(state)) return;
    const own = this.countsOf(owner);
    for (const counts of [this.counts, own]) counts[countedAs(state)] += change;
    if (Object.values(own).some(Boolean)) this.#byOwner.set(owner, own);
    else this.#byOwner.delete(owner);
  }
}
