import type { Logger } from "../logger.js";
import type { Items } from "./items.js";
import { byText } from "./sorted-list.js";

/** Where a task is in its life. One that is `sleeping` waits for a time, an event or another agent. */
export type TaskState = (typeof OPEN_STATES)[number] | (typeof FINAL_STATES)[number];

/** The states of a task that has not ended. */
export const OPEN_STATES = ["submitted", "working", "input-required", "auth-required", "sleeping"] as const;

/** The states of a task that has. */
export const FINAL_STATES = ["completed", "failed", "rejected", "canceled"] as const;

/** Whether a task in this state is to be handed to a worker. */
export const isRunnable = (state: TaskState): boolean => state === "submitted" || state === "working";

/** Whether a task in this state waits for a reply. */
export const isWaiting = (state: TaskState): boolean => state === "input-required" || state === "auth-required";

/** Whether a task in this state has ended for good. */
export const isFinal = (state: TaskState): boolean => !isRunnable(state) && !isWaiting(state) && state !== "sleeping";

/** How many tasks have not ended. `waiting` are those that wait for a reply. */
export type TaskCounts = Record<"submitted" | "working" | "waiting" | "sleeping", number>;

/** Counts to add to. */
export const noTasks = (): TaskCounts => ({ submitted: 0, working: 0, waiting: 0, sleeping: 0 });

/** The count that a task which has not ended adds to. */
export const countedAs = (state: TaskState) =>
  state === "submitted" || state === "working" || state === "sleeping" ? state : "waiting";

/** The fields of a task that a store reads. It keeps all its other fields too, as JSON. Times are epoch milliseconds. */
export interface StoredTask {
  id: string;
  contextId: string;
  /** Stands for the caller, and is "" with no auth. With `contextId`, it names the conversation. */
  owner: string;
  state: TaskState;
  updatedAt: number;
  /** When the task next needs attention; see `Store.due`. */
  dueAt?: number;
  /** When its sleep ends. It is apart from `dueAt`, so that no backlog of webhooks delays a timer. */
  wakeAt?: number;
  /** The inbox that it is in while it waits for a reply. The default is its owner's. */
  inbox?: string;
  /** Keeps its steps once it has ended, so that another task can go on from them. */
  keepsSteps?: boolean;
}

/** The inbox that a task is in, if any. */
export const inboxOf = ({ state, inbox, owner }: StoredTask) => (isWaiting(state) ? (inbox ?? owner) : undefined);

/** What an owner's tasks have used in one period, which ends at `resetsAt`. */
export interface Spending {
  tokens: number;
  cost: number;
  resetsAt: number;
}

/** Proof that a message was taken, which makes sending it again harmless. It lasts until `prune` removes its task. */
export interface Receipt {
  messageId: string;
  /** Of the message's content. */
  digest: string;
}

/**
 * Who keeps a piece of a large value: a task for as long as it is kept, its steps and its checkpoints for as long as those are, or
 * its conversation for as long as that has a memory.
 */
export type Holder = "task" | "steps" | "checkpoints" | "conversation";

/**
 * Changes which pieces a holder has. A piece is stored once, however many hold it, and goes when the last lets go.
 * Making a change again does nothing.
 */
export interface PieceChange {
  holder: Holder;
  /** Any text, by its hash. */
  add: ReadonlyMap<string, string>;
  release?: readonly string[];
}

/** Reads pieces by their hashes. One that nobody holds may be left out. */
export type ReadPieces = (hashes: string[]) => Promise<Map<string, string>>;

/** A list stops at the task that takes it past this many bytes of JSON. */
export const PAGE_BYTES = 4 * 2 ** 20;

/** What is stored in the same transaction as a task. */
export interface WriteOptions {
  /** They are read after the write's `Change` has run, which may add to them. */
  pieces?: readonly PieceChange[];
  /**
   * Added to the owner's spending, and read as late as `pieces`. If the stored period has ended by `at`, this takes its
   * place.
   */
  spent?: Spending & { at: number };
  /** If the owner already has one with this `messageId`, nothing is written and `duplicate_message` is thrown. */
  receipt?: Receipt;
  /** Prefer this process for the run, while it lives: it holds something that is never stored. */
  local?: boolean;
}

/** What is stored, and checked, in the same transaction as a new task. */
export interface InsertOptions extends WriteOptions {
  /** Throws to refuse the task. It is given the owner's counts, and no other checked insert of that owner's overlaps it. */
  check?(counts: TaskCounts): void;
  /** The id of a task whose steps the new one starts with, and whose pieces it holds too. If that is gone, it throws `not_found`. */
  stepsOf?: string;
}

/** Returns the task's next version, or undefined to write nothing. It may throw, and may be called more than once. */
export type Change<Task> = (task: Task) => Task | undefined;

/** Which tasks to list. They come by `updatedAt` and then `id`, highest first. */
export interface TaskQuery {
  owner?: string;
  /** Only together with `owner`. */
  contextId?: string;
  /** See `inboxOf`. A page of an inbox must cost the same however many tasks are in it. */
  inbox?: string;
  /** Whether `total` may be left at 0, which saves counting. */
  uncounted?: boolean;
  states?: readonly TaskState[];
  updatedSince?: number;
  /** Only those that come after this one. It does not narrow `total`. */
  after?: Position;
  limit: number;
}

/** A place in a list of tasks. */
export type Position = Pick<StoredTask, "updatedAt" | "id">;

/** The order of a list of tasks. */
export const newestFirst = (a: Position, b: Position): number => b.updatedAt - a.updatedAt || byText(b.id, a.id);

/** What `Store.prune` removes, in epoch milliseconds. */
export interface Cutoffs {
  tasksBefore: number;
  conversationsBefore: number;
}

/** What a lease writes, in one transaction. */
export interface LeaseWrite extends Pick<WriteOptions, "pieces" | "spent"> {
  /** Each adds or replaces a step. An empty text removes it. */
  steps?: ReadonlyMap<string, string>;
  /** Adds to the task's history, even if it has ended. Adding a key again does nothing. */
  history?: { key: string; text: string };
  /** Replaces the conversation's. */
  memory?: string;
}

/**
 * The right to run one task. While it is held, no other task of the conversation runs. Once it has passed to another
 * process, every write through it throws `lease_lost`; so does `saveSteps` once the task has ended.
 */
export interface Lease<Task> {
  /** As it was when the lease began. */
  task: Task;
  /** Aborts when the store finds that the lease is lost. Absent where it cannot be. */
  signal?: AbortSignal;
  /** What the task's runs have recorded, checkpoints included. */
  steps: ReadonlyMap<string, string>;
  /** The conversation's memory. */
  memory?: string;
  /** Whether `Store.reassign` gave the conversation its owner. Others know such a one by its bare id. */
  inherited?: boolean;
  saveSteps(write: Omit<LeaseWrite, "memory" | "spent">): Promise<void>;
  /** As `Store.update`. `write` is stored only if the task is, and its steps only if the task keeps any. */
  update(change: Change<Task>, write?: LeaseWrite): Promise<Task>;
}

/** A task that has not ended, with its steps. */
export interface InspectedTask<Task> extends Pick<Lease<Task>, "task" | "steps"> {
  /** Use it before asking for the next task. */
  pieces: ReadPieces;
}

/** Says who owns what format 1 stored under a caller's bare name. Undefined leaves it as it is. */
export interface OwnerRules<Task> {
  /** The task with its new owner. */
  ofTask(task: Task): Task | undefined;
  /** The owner of a conversation that has no task left. It is asked once the tasks have moved. */
  ofName(name: string): Promise<string | undefined>;
}

/** How a process takes work. */
export interface WorkOptions {
  /** The most leases that it holds at once. */
  concurrency: number;
  /** Aborts when it is to take no more. Leases that it holds stay good. */
  signal: AbortSignal;
}

/** Messages between the processes that share a store. They may be lost, but those that arrive are in order. */
export interface Broadcast {
  /** To every other process. It never throws. */
  publish(message: string): void;
  listen(listener: (message: string) => void): void;
}

/**
 * Keeps tasks and conversations, and hands out the work. Each method is atomic. One that fails for a reason that may
 * pass (no connection, a full disk) throws a `BradkError` with the code `store_unavailable`.
 */
export interface Store<Task extends StoredTask = StoredTask> {
  /** Whether what is written outlives the process. */
  readonly durable: boolean;
  /** Present when several processes share the store. */
  readonly broadcast?: Broadcast;
  /**
   * Connects and migrates. It throws `store_incompatible` or `store_locked`, with the fix, rather than do harm. `agent`
   * is the name on the card, by which agents that share a database are kept apart.
   */
  open(options: { logger: Logger; agent?: string }): Promise<void>;
  /**
   * Reads every task that has not ended, oldest first. It is called instead of `open`, needs no `close`, and is safe
   * beside a running agent: it migrates, locks, writes and creates nothing. A store that does not exist has no tasks.
   */
  inspect?(options: { logger: Logger; agent?: string }): AsyncIterable<InspectedTask<Task>>;
  /**
   * For a store that may hold format 1: moves each such conversation, with its tasks, receipts and memory, to the owner
   * that `rules` name. It is called after each `open`, before any other use.
   */
  reassign?(rules: OwnerRules<Task>): Promise<void>;
  /** Gives up any lease that is still held, so that its task is handed out again. */
  close(): Promise<void>;
  /** Resolves if the store can be written to now. */
  ping(): Promise<void>;

  /**
   * Adds a task. Two owners who use one `contextId` have two conversations, with their own memory, order and lease. A
   * store that is full throws `overloaded`.
   */
  insert(task: Task, options?: InsertOptions): Promise<void>;
  /**
   * Changes a task with no other write in between, and returns it as it then is; undefined if there is no such task.
   * When a task ends its steps go, unless it `keepsSteps`. It then also holds its conversation's pieces as "checkpoints".
   */
  update(id: string, change: Change<Task>, options?: WriteOptions): Promise<Task | undefined>;
  get(id: string): Promise<Task | undefined>;
  /** `more` says whether `limit` or `PAGE_BYTES` has left any out. */
  list(query: TaskQuery): Promise<{ tasks: Task[]; total: number; more: boolean }>;
  pieces: ReadPieces;
  /** All that was added to a task's history, by its keys. It goes with the task. */
  history(id: string): Promise<Map<string, string>>;
  receipt(owner: string, messageId: string): Promise<(Receipt & { taskId: string }) | undefined>;
  /** Up to `limit` tasks whose `dueAt`, or `wakeAt`, is `now` or earlier, earliest first. It may stop at `PAGE_BYTES`. */
  due(now: number, limit: number, field?: "dueAt" | "wakeAt"): Promise<Task[]>;
  /**
   * How many tasks have not ended, across all processes. It is called often, so it must be cheap. Only the counts of
   * `states` need be right.
   */
  count(states?: readonly TaskState[]): Promise<TaskCounts>;
  /** An owner's latest spending, whose period may have ended. */
  spending(owner: string): Promise<Spending | undefined>;
  /** Long-term memory. */
  readonly items: Items;
  /**
   * Removes tasks that ended before `tasksBefore` and have no `dueAt`, and the memory of conversations that have been
   * idle since `conversationsBefore` and have no open task. A conversation with neither task nor memory goes too.
   * So do items that have expired, and spending whose period has ended.
   */
  prune(cutoffs: Cutoffs): Promise<void>;

  /**
   * Starts handing runnable tasks to `handler`, those from before a crash too: in each conversation one at a time, and
   * always the one that was inserted first. Owners whose tasks are queued take turns. The lease ends when the handler
   * settles. A task that is still runnable then is handed out again, after a short wait if the handler rejected.
   */
  work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void>;
}
