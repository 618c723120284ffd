import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "../logger.js";
import type { Lease, Store, StoredTask, TaskState } from "../store/store.js";

/** A task of the checks. The store must keep the fields that it does not know. */
export interface ContractTask extends StoredTask {
  [field: string]: unknown;
}

type AnyStore = Store<ContractTask>;

/** Checks by name. Each gets an open, empty store, and two ways to another one on the same data. */
export type Checks = Record<
  string,
  (store: AnyStore, another: { create(): AnyStore; open(): Promise<AnyStore> }) => Promise<void>
>;

/** Text that databases are known to refuse, cut or change. */
export const AWKWARD = "nul\0 high\ud800 low\udc00 \\u0000 \\ ' \" $1 ? %_ 😀 \ufeff\r\n";

export const silent: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };

/** A new task, in a conversation of its own. */
export function taskOf(id: string, fields: Partial<ContractTask> = {}): ContractTask {
  return { id, contextId: `of ${id}`, owner: "", state: "submitted", updatedAt: 1, ...fields };
}

/** A change to this state. */
export function to(state: TaskState, fields: Partial<ContractTask> = {}) {
  return (task: ContractTask): ContractTask => ({ ...task, state, ...fields });
}

export const idsOf = (tasks: StoredTask[]) => tasks.map(({ id }) => id);

/** Waits for `find` to return something truthy. */
export async function until<T>(find: () => T | undefined | Promise<T>): Promise<T> {
  for (const deadline = performance.now() + 30_000; performance.now() < deadline; await delay(5)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`This was not true within 30 s: ${find}`);
}

interface HeldLease extends Lease<ContractTask> {
  /** These two settle its handler. */
  end(): void;
  fail(error: Error): void;
  /** Writes the state, and ends. */
  finish(state?: TaskState, options?: { memory?: string }): Promise<void>;
}

/** Starts a store's work. Each lease is held until the check ends it. */
export async function leasesOf(store: AnyStore, concurrency = 100) {
  const all: HeldLease[] = [];
  const stop = new AbortController();
  let taken = 0;
  const handler = (lease: Lease<ContractTask>) =>
    new Promise<void>((end, fail) => {
      const finish: HeldLease["finish"] = (state = "completed", options) =>
        lease.update(to(state), options).then(() => end());
      all.push(Object.assign(lease, { end, fail, finish }));
    });
  await store.work(handler, { concurrency, signal: stop.signal });
  return {
    all,
    ids: () => all.map(({ task }) => task.id),
    stop: () => stop.abort(),
    next: () => {
      const index = taken++;
      return until(() => all[index]);
    },
  };
}

/** The write of one step. */
export const step = (key: string, text: string) => ({ steps: new Map([[key, text]]) });
