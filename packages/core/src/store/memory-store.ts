import { MemorySaver } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { LocalQueue } from "./local-queue.js";
import { MemoryReceipts } from "./memory-receipts.js";
import { type Bound, SharedQuota } from "./shared-quota.js";
import type {
  Change,
  Cutoffs,
  Lease,
  Receipt,
  Store,
  StoredTask,
  TaskQuery,
  WorkOptions,
  WriteOptions,
} from "./store.js";
import { isFinal, isRunnable, isWaiting } from "./store.js";

/**
 * How much a `MemoryStore` keeps. Past a bound, the caller who holds the most loses their oldest, and the log says so. A
 * task that has not ended never goes, and neither does a receipt.
 */
export interface MemoryStoreOptions {
  /** Tasks that have ended. The default is 5,000. */
  maxTasks?: number;
  /** Conversations whose memory is kept. The default is 5,000. */
  maxConversations?: number;
  /** For the tasks that have ended, and again for the conversations' memory. The default is 64 million. */
  maxChars?: number;
  /** Past this many receipts, whoever holds an equal share or more can start no task. The default is 500,000. */
  maxReceipts?: number;
}

interface Entry<Task> extends StoredTask {
  /** An ended task is kept as JSON, which is smaller and has a known size. */
  task: Task | string;
  conversation: Conversation;
  messageIds: string[];
  run?: { steps: Map<string, string>; checkpointer: MemorySaver };
}

interface Conversation {
  key: string;
  owner: string;
  contextId: string;
  memory?: string;
  taskIds: Set<string>;
  /** Those that have not ended, oldest first. */
  openIds: Set<string>;
  updatedAt: number;
}

const keyOf = (owner: string, contextId: string) => JSON.stringify([owner, contextId]);

/** Keeps everything in this process, within bounds, and loses it when the process ends. */
export class MemoryStore<Task extends StoredTask = StoredTask> implements Store<Task> {
  readonly durable = false;
  readonly #entries = new Map<string, Entry<Task>>();
  readonly #conversations = new Map<string, Conversation>();
  readonly #due = new Set<Entry<Task>>();
  readonly #counts = { submitted: 0, working: 0, waiting: 0 };
  readonly #queue = new LocalQueue();
  readonly #receipts: MemoryReceipts;
  readonly #ended: SharedQuota;
  readonly #memories: SharedQuota;
  readonly #boundsTasks: boolean;
  #logger: Logger | undefined;

  constructor(options: MemoryStoreOptions = {}) {
    const { maxTasks = 5000, maxConversations = 5000, maxChars = 64_000_000, maxReceipts = 500_000 } = options;
    const why = (bound: Bound, setting: string) =>
      `The memory store is full (${bound === "chars" ? `${maxChars} characters` : `persistence.${setting}`})`;
    const fix = "A durable store would keep it.";
    this.#boundsTasks = maxTasks !== Infinity || maxChars !== Infinity;
    this.#receipts = new MemoryReceipts(maxReceipts);
    this.#ended = new SharedQuota({ count: maxTasks, chars: maxChars }, (taskId, bound) => {
      const entry = this.#entries.get(taskId);
      if (!entry || !this.#removeTask(entry)) return false;
      const text = `${why(bound, `max-tasks is ${maxTasks}`)}, so an ended task was evicted. ${fix}`;
      this.#logger?.warn({ taskId, contextId: entry.contextId }, text);
      return true;
    });
    this.#memories = new SharedQuota({ count: maxConversations, chars: maxChars }, (key, bound) => {
      const conversation = this.#conversations.get(key);
      if (!conversation || !this.#forget(conversation)) return false;
      const text = `${why(bound, `max-conversations is ${maxConversations}`)}, so a conversation was evicted. ${fix}`;
      this.#logger?.warn({ contextId: conversation.contextId }, text);
      return true;
    });
  }

  async open(options?: { logger: Logger }): Promise<void> {
    this.#logger = options?.logger;
  }

  async close(): Promise<void> {}
  async ping(): Promise<void> {}

  async insert(task: Task, { receipt }: WriteOptions = {}): Promise<void> {
    const { id, contextId, owner, updatedAt } = task;
    const key = keyOf(owner, contextId);
    const conversation = this.#conversations.get(key) ?? {
      key,
      owner,
      contextId,
      taskIds: new Set(),
      openIds: new Set(),
      updatedAt,
    };
    // It starts as ended, so that it has no count to leave.
    const entry: Entry<Task> = {
      id,
      contextId,
      owner,
      updatedAt,
      state: "completed",
      task,
      conversation,
      messageIds: [],
    };
    if (receipt) this.#receipts.checkRoom(owner);
    this.#addReceipt(entry, receipt);
    this.#conversations.set(key, conversation);
    this.#entries.set(id, entry);
    conversation.taskIds.add(id);
    conversation.openIds.add(id);
    this.#write(entry, task);
  }

  async update(id: string, change: Change<Task>, { receipt }: WriteOptions = {}): Promise<Task | undefined> {
    const entry = this.#entries.get(id);
    return entry && this.#change(entry, change, { receipt });
  }

  async get(id: string): Promise<Task | undefined> {
    const entry = this.#entries.get(id);
    return entry && taskOf(entry);
  }

  async list({ owner, contextId, states, updatedSince = 0, after, limit }: TaskQuery) {
    const conversation = contextId === undefined ? undefined : this.#conversations.get(keyOf(owner, contextId));
    const inConversation = states?.some(isFinal) === false ? conversation?.openIds : conversation?.taskIds;
    const ids = contextId === undefined ? this.#entries.keys() : (inConversation ?? []);
    const order = (a: { updatedAt: number; id: string }, b: typeof a) =>
      b.updatedAt - a.updatedAt || (a.id === b.id ? 0 : a.id < b.id ? 1 : -1);
    const matching = [...ids]
      .flatMap((id) => this.#entries.get(id) ?? [])
      .filter(
        (entry) =>
          entry.owner === owner && entry.updatedAt >= updatedSince && (!states || states.includes(entry.state)),
      )
      .sort(order);
    const page = matching.filter((entry) => !after || order(after, entry) < 0).slice(0, limit);
    return { tasks: page.map(taskOf), total: matching.length };
  }

  async receipt(owner: string, messageId: string) {
    return this.#receipts.get(owner, messageId);
  }

  async due(now: number, limit: number): Promise<Task[]> {
    const due = [...this.#due].filter(({ dueAt = 0 }) => dueAt <= now).sort((a, b) => (a.dueAt ?? 0) - (b.dueAt ?? 0));
    return due.slice(0, limit).map(taskOf);
  }

  async count() {
    return { ...this.#counts };
  }

  async prune({ tasksBefore, conversationsBefore }: Cutoffs): Promise<void> {
    for (const entry of this.#entries.values()) {
      if (isFinal(entry.state) && entry.updatedAt < tasksBefore) this.#removeTask(entry);
    }
    this.#receipts.prune(tasksBefore);
    for (const conversation of this.#conversations.values()) {
      if (conversation.updatedAt < conversationsBefore) this.#forget(conversation);
    }
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    this.#queue.start(async (key) => {
      for (const id of this.#conversations.get(key)?.openIds ?? []) {
        const entry = this.#entries.get(id);
        if (!entry || !isRunnable(entry.state)) continue;
        await handler(this.#lease(entry));
        return true;
      }
      return false;
    }, options);
  }

  #lease(entry: Entry<Task>): Lease<Task> {
    entry.run ??= { steps: new Map(), checkpointer: new MemorySaver() };
    return {
      ...entry.run,
      task: taskOf(entry),
      memory: entry.conversation.memory,
      saveStep: async (key, value) => {
        if (!entry.run) throw new BradkError("lease_lost", "The task has ended.");
        entry.run.steps.set(key, value);
      },
      update: async (change, options) => this.#change(entry, change, options ?? {}),
    };
  }

  #change(entry: Entry<Task>, change: Change<Task>, { receipt, memory }: { receipt?: Receipt; memory?: string }): Task {
    const before = taskOf(entry);
    const after = change(before);
    if (!after || !this.#entries.has(entry.id)) return before;
    this.#addReceipt(entry, receipt);
    if (memory !== undefined) {
      entry.conversation.memory = memory;
      this.#memories.set(entry.owner, entry.conversation.key, memory.length);
    }
    this.#write(entry, after);
    return after;
  }

  #addReceipt(entry: Entry<Task>, receipt: Receipt | undefined): void {
    if (!receipt) return;
    this.#receipts.add(entry.owner, receipt, entry.id);
    entry.messageIds.push(receipt.messageId);
  }

  #write(entry: Entry<Task>, task: Task): void {
    const { state, updatedAt, dueAt } = task;
    this.#tally(entry, -1);
    Object.assign(entry, { task, state, updatedAt, dueAt });
    this.#tally(entry, 1);
    if (dueAt === undefined) this.#due.delete(entry);
    else this.#due.add(entry);
    const { conversation } = entry;
    conversation.updatedAt = Math.max(conversation.updatedAt, updatedAt);
    if (isRunnable(state)) this.#queue.wake(conversation.key);
    if (!isFinal(state)) return;
    conversation.openIds.delete(entry.id);
    entry.run = undefined;
    if (!this.#boundsTasks) return;
    entry.task = JSON.stringify(task);
    this.#ended.set(entry.owner, entry.id, entry.task.length);
  }

  #tally({ state }: StoredTask, step: 1 | -1): void {
    if (isWaiting(state)) this.#counts.waiting += step;
    else if (state === "submitted" || state === "working") this.#counts[state] += step;
  }

  /** Returns false for one that has to stay. */
  #removeTask({ id, owner, dueAt, updatedAt, messageIds, conversation }: Entry<Task>): boolean {
    if (dueAt !== undefined) return false;
    this.#entries.delete(id);
    this.#ended.delete(owner, id);
    this.#receipts.outlive(owner, messageIds, updatedAt);
    conversation.taskIds.delete(id);
    this.#removeIfEmpty(conversation);
    return true;
  }

  /** Returns false for one that has to stay. */
  #forget(conversation: Conversation): boolean {
    if (conversation.openIds.size > 0) return false;
    conversation.memory = undefined;
    this.#memories.delete(conversation.owner, conversation.key);
    this.#removeIfEmpty(conversation);
    return true;
  }

  #removeIfEmpty({ key, taskIds, memory }: Conversation): void {
    if (taskIds.size === 0 && memory === undefined) this.#conversations.delete(key);
  }
}

function taskOf<Task>({ task }: Entry<Task>): Task {
  return typeof task === "string" ? JSON.parse(task) : task;
}
