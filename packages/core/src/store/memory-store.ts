import { MemorySaver } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import { LocalQueue } from "./local-queue.js";
import { Recent } from "./recent.js";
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

/** How much a `MemoryStore` keeps. Past a bound the oldest goes; a task that has not ended never does. */
export interface MemoryStoreOptions {
  /** Tasks that have ended. The default is 5,000. */
  maxTasks?: number;
  /** Conversations whose memory is kept. The default is 5,000. */
  maxConversations?: number;
  /** For the tasks that have ended, and again for the conversations' memory. The default is 64 million. */
  maxChars?: number;
}

interface Entry<Task> extends StoredTask {
  /** An ended task is kept as JSON, which is smaller and has a known size. */
  task: Task | string;
  receipts: string[];
  run?: { steps: Map<string, string>; checkpointer: MemorySaver };
}

interface Conversation {
  owner: string;
  taskIds: Set<string>;
  /** Those that have not ended, oldest first. */
  openIds: Set<string>;
  updatedAt: number;
}

const receiptKey = (owner: string, messageId: string) => JSON.stringify([owner, messageId]);

/** The default store. It keeps everything in this process, within bounds, and loses it when the process ends. */
export class MemoryStore<Task extends StoredTask = StoredTask> implements Store<Task> {
  readonly durable = false;
  readonly #entries = new Map<string, Entry<Task>>();
  readonly #conversations = new Map<string, Conversation>();
  readonly #receipts = new Map<string, Receipt & { taskId: string }>();
  readonly #due = new Set<Entry<Task>>();
  readonly #counts = { submitted: 0, working: 0, waiting: 0 };
  readonly #queue = new LocalQueue();
  readonly #ended: Recent;
  readonly #memories: Recent;

  constructor({ maxTasks = 5000, maxConversations = 5000, maxChars = 64_000_000 }: MemoryStoreOptions = {}) {
    this.#ended = new Recent(maxTasks, maxChars, (id) => this.#removeTask(id));
    this.#memories = new Recent(maxConversations, maxChars, (id) => this.#forget(id));
  }

  async open(): Promise<void> {}
  async close(): Promise<void> {}
  async ping(): Promise<void> {}

  async insert(task: Task, { receipt }: WriteOptions = {}): Promise<void> {
    const { id, contextId, owner, updatedAt } = task;
    const conversation = this.#conversations.get(contextId) ?? {
      owner,
      taskIds: new Set(),
      openIds: new Set(),
      updatedAt,
    };
    if (conversation.owner !== owner) throw new BradkError("not_found", "There is no such conversation.");
    // It starts as ended, so that it has no count to leave.
    const entry: Entry<Task> = { id, contextId, owner, updatedAt, state: "completed", task, receipts: [] };
    this.#addReceipt(entry, receipt);
    this.#conversations.set(contextId, conversation);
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
    const conversation = contextId === undefined ? undefined : this.#conversations.get(contextId);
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
    return this.#receipts.get(receiptKey(owner, messageId));
  }

  async due(now: number, limit: number): Promise<Task[]> {
    const due = [...this.#due].filter(({ dueAt = 0 }) => dueAt <= now).sort((a, b) => (a.dueAt ?? 0) - (b.dueAt ?? 0));
    return due.slice(0, limit).map(taskOf);
  }

  async count() {
    return { ...this.#counts };
  }

  async prune({ tasksBefore, conversationsBefore }: Cutoffs): Promise<void> {
    for (const { id, state, updatedAt } of this.#entries.values()) {
      if (isFinal(state) && updatedAt < tasksBefore) this.#removeTask(id);
    }
    for (const [id, { updatedAt }] of this.#conversations) if (updatedAt < conversationsBefore) this.#forget(id);
  }

  async work(handler: (lease: Lease<Task>) => Promise<void>, options: WorkOptions): Promise<void> {
    this.#queue.start(async (contextId) => {
      for (const id of this.#conversations.get(contextId)?.openIds ?? []) {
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
      memory: this.#memories.texts.get(entry.contextId),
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
    if (memory !== undefined) this.#memories.set(entry.contextId, memory);
    this.#write(entry, after);
    return after;
  }

  #addReceipt(entry: Entry<Task>, receipt: Receipt | undefined): void {
    if (!receipt) return;
    const key = receiptKey(entry.owner, receipt.messageId);
    if (this.#receipts.has(key)) throw new BradkError("duplicate_message", "That message was already taken.");
    this.#receipts.set(key, { ...receipt, taskId: entry.id });
    entry.receipts.push(key);
  }

  #write(entry: Entry<Task>, task: Task): void {
    const { state, updatedAt, dueAt } = task;
    this.#tally(entry, -1);
    Object.assign(entry, { task, state, updatedAt, dueAt });
    this.#tally(entry, 1);
    if (dueAt === undefined) this.#due.delete(entry);
    else this.#due.add(entry);
    const conversation = this.#conversations.get(entry.contextId);
    if (conversation) conversation.updatedAt = Math.max(conversation.updatedAt, updatedAt);
    if (isRunnable(state)) this.#queue.wake(entry.contextId);
    if (!isFinal(state)) return;
    conversation?.openIds.delete(entry.id);
    entry.run = undefined;
    entry.task = JSON.stringify(task);
    this.#ended.set(entry.id, entry.task);
  }

  #tally({ state }: StoredTask, step: 1 | -1): void {
    if (isWaiting(state)) this.#counts.waiting += step;
    else if (state === "submitted" || state === "working") this.#counts[state] += step;
  }

  #removeTask(id: string): void {
    const entry = this.#entries.get(id);
    if (!entry || entry.dueAt !== undefined) return;
    this.#entries.delete(id);
    this.#ended.delete(id);
    for (const key of entry.receipts) this.#receipts.delete(key);
    const conversation = this.#conversations.get(entry.contextId);
    conversation?.taskIds.delete(id);
    if (conversation?.taskIds.size === 0 && !this.#memories.texts.has(entry.contextId))
      this.#conversations.delete(entry.contextId);
  }

  #forget(contextId: string): void {
    const conversation = this.#conversations.get(contextId);
    if (conversation?.openIds.size) return;
    this.#memories.delete(contextId);
    if (conversation?.taskIds.size === 0) this.#conversations.delete(contextId);
  }
}

function taskOf<Task>({ task }: Entry<Task>): Task {
  return typeof task === "string" ? JSON.parse(task) : task;
}
