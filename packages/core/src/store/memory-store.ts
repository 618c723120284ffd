import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { shareOfHeap } from "../settings/settings.js";
import { LocalQueue } from "./local-queue.js";
import { bytesOf, type ConversationContents, MemoryContents, type TaskContents } from "./memory-contents.js";
import { MemoryIndex } from "./memory-index.js";
import { MemoryItems } from "./memory-items.js";
import { type KeptReceipt, MemoryReceipts } from "./memory-receipts.js";
import { type Bound, SharedQuota } from "./shared-quota.js";
import type {
  Change,
  Cutoffs,
  InsertOptions,
  Lease,
  LeaseWrite,
  Spending,
  Store,
  StoredTask,
  TaskQuery,
  WorkOptions,
  WriteOptions,
} from "./store.js";
import { isFinal, isRunnable, newestFirst, PAGE_BYTES } from "./store.js";

/**
 * How much a `MemoryStore` keeps. Past a bound, the caller who holds the most loses their oldest, and the log says so. A
 * task that has not ended never goes, and neither does a receipt.
 */
export interface MemoryStoreOptions {
  /** Tasks that have ended. The default is 5,000. */
  maxTasks?: number;
  /** Conversations whose memory is kept. The default is 5,000. */
  maxConversations?: number;
  /** All that it holds. Past this it takes no new task or large reply. The default is a quarter of the heap's limit. */
  maxBytes?: number;
  /** For the tasks that have ended, and again for the conversations' memory: 64 MB, or a quarter of `maxBytes`. */
  maxKeptBytes?: number;
  /** Past this many receipts, whoever holds an equal share or more can start no task. The default is 500,000. */
  maxReceipts?: number;
}

interface Entry<Task> extends TaskContents, StoredTask {
  /** An ended task is kept as JSON, which is smaller and has a known size. */
  task: Task | string;
  conversation: Conversation<Task>;
  receipts: KeptReceipt[];
}

interface Conversation<Task> extends ConversationContents, Pick<StoredTask, "owner" | "contextId" | "updatedAt"> {
  key: string;
  entries: Set<Entry<Task>>;
  /** Those that have not ended, oldest first. */
  open: Set<Entry<Task>>;
}

const keyOf = (owner: string, contextId: string) => JSON.stringify([owner, contextId]);

/** Keeps everything in this process, within bounds, and loses it when the process ends. */
export class MemoryStore<Task extends StoredTask = StoredTask> implements Store<Task> {
  readonly durable = false;
  /** It gets a quarter of the store, so that tasks always have room. */
  readonly items = new MemoryItems((bytes) => {
    if (bytes > this.#maxBytes / 4) throw this.#full("has no room for more long-term memory");
  });
  readonly #entries = new Map<string, Entry<Task>>();
  readonly #conversations = new Map<string, Conversation<Task>>();
  readonly #index = new MemoryIndex<Entry<Task>>();
  readonly #spending = new Map<string, Spending>();
  readonly #queue = new LocalQueue();
  readonly #receipts: MemoryReceipts;
  readonly #ended: SharedQuota<Entry<Task>>;
  readonly #memories: SharedQuota<Conversation<Task>>;
  readonly #contents = new MemoryContents();
  readonly #maxBytes: number;
  #logger: Logger | undefined;

  constructor(options: MemoryStoreOptions = {}) {
    const { maxTasks = 5000, maxConversations = 5000, maxReceipts = 500_000 } = options;
    const { maxBytes = shareOfHeap(4), maxKeptBytes = Math.min(64_000_000, Math.floor(maxBytes / 4)) } = options;
    const warn = (fields: object, bound: Bound, setting: string, what: string) => {
      const limit = bound === "bytes" ? `${maxKeptBytes} bytes` : `persistence.${setting}`;
      const text = `The memory store is full (${limit}), so ${what} was evicted. A durable store would keep it.`;
      this.#logger?.warn(fields, text);
    };
    this.#maxBytes = maxBytes;
    this.#receipts = new MemoryReceipts(maxReceipts);
    this.#ended = new SharedQuota({ count: maxTasks, bytes: maxKeptBytes }, (entry, bound) => {
      if (!this.#removeTask(entry)) return false;
      const fields = { taskId: entry.id, contextId: entry.conversation.contextId };
      warn(fields, bound, `max-tasks is ${maxTasks}`, "an ended task");
      return true;
    });
    this.#memories = new SharedQuota({ count: maxConversations, bytes: maxKeptBytes }, (conversation, bound) => {
      if (!this.#forget(conversation)) return false;
      warn({ contextId: conversation.contextId }, bound, `max-conversations is ${maxConversations}`, "a conversation");
      return true;
    });
  }

  async open(options?: { logger: Logger }): Promise<void> {
    this.#logger = options?.logger;
  }

  async close(): Promise<void> {}
  async ping(): Promise<void> {}

  async insert(task: Task, { receipt, pieces, check, stepsOf }: InsertOptions = {}): Promise<void> {
    const { id, contextId, owner, state, updatedAt } = task;
    const earlier = stepsOf === undefined ? undefined : this.#entries.get(stepsOf);
    if (stepsOf !== undefined && !earlier) throw new BradkError("not_found", "The task was not found.");
    check?.(this.#index.countsOf(owner));
    this.#checkRoom();
    if (receipt) this.#receipts.checkRoom(owner);
    const receipts = receipt ? [this.#receipts.add(owner, receipt, id)] : [];
    const key = keyOf(owner, contextId);
    const known = this.#conversations.get(key);
    const conversation = known ?? {
      key,
      owner,
      contextId,
      updatedAt,
      entries: new Set(),
      open: new Set(),
      holdings: {},
    };
    const bytes = { task: 0, steps: 0, history: 0 };
    const entry = { id, contextId, owner, state, updatedAt, task, conversation, receipts, bytes, holdings: {} };
    this.#conversations.set(key, conversation);
    this.#entries.set(id, entry);
    conversation.entries.add(entry);
    conversation.open.add(entry);
    if (earlier) this.#contents.copySteps(earlier, entry);
    this.#contents.save(entry, { pieces });
    this.#write(entry, task);
  }

  async update(id: string, change: Change<Task>, options: WriteOptions = {}): Promise<Task | undefined> {
    const entry = this.#entries.get(id);
    // A small reply is always taken, since that is how waiting tasks come to an end.
    const checked: Change<Task> = (task) => {
      const next = change(task);
      if (options.pieces?.some(({ add }) => add.size > 0)) this.#checkRoom();
      return next;
    };
    return entry && this.#change(entry, checked, options);
  }

  async get(id: string): Promise<Task | undefined> {
    const entry = this.#entries.get(id);
    return entry && taskOf(entry);
  }

  async list(query: TaskQuery) {
    const { inbox, after, limit, uncounted } = query;
    const matches = ({ owner, contextId, state, updatedAt }: StoredTask) =>
      owner === (query.owner ?? owner) &&
      contextId === (query.contextId ?? contextId) &&
      updatedAt >= (query.updatedSince ?? 0) &&
      query.states?.includes(state) !== false;
    const ordered =
      inbox === undefined
        ? [...this.#candidates(query)].filter(matches).sort(newestFirst)
        : this.#index.inbox(inbox, uncounted ? after : undefined);
    const page = { tasks: [] as Task[], total: 0, more: false };
    let bytes = 0;
    for (const entry of ordered) {
      if (page.more && uncounted) break;
      if (!matches(entry)) continue;
      if (!uncounted) page.total++;
      if (after && newestFirst(after, entry) >= 0) continue;
      page.more ||= page.tasks.length === limit || bytes >= PAGE_BYTES;
      if (!page.more) page.tasks.push(taskOf(entry));
      bytes += entry.bytes.task;
    }
    return page;
  }

  async pieces(hashes: string[]): Promise<Map<string, string>> {
    return this.#contents.pieces.read(hashes);
  }

  async history(id: string): Promise<Map<string, string>> {
    return new Map(this.#entries.get(id)?.history);
  }

  async receipt(owner: string, messageId: string) {
    return this.#receipts.get(owner, messageId);
  }

  async due(now: number, limit: number, field: "dueAt" | "wakeAt" = "dueAt"): Promise<Task[]> {
    return this.#index.due(now, limit, field).map(taskOf);
  }

  async count() {
    return { ...this.#index.counts };
  }

  async spending(owner: string): Promise<Spending | undefined> {
    return this.#spending.get(owner);
  }

  async prune({ tasksBefore, conversationsBefore }: Cutoffs): Promise<void> {
    const now = Date.now();
    this.items.removeWhere(({ expiresAt = Infinity }) => expiresAt <= now);
    for (const [owner, { resetsAt }] of this.#spending) if (resetsAt <= now) this.#spending.delete(owner);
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
      for (const entry of this.#conversations.get(key)?.open ?? []) {
        if (!isRunnable(entry.state)) continue;
        await handler(this.#lease(entry));
        return true;
      }
      return false;
    }, options);
  }

  #lease(entry: Entry<Task>): Lease<Task> {
    entry.steps ??= new Map();
    return {
      task: taskOf(entry),
      steps: new Map(entry.steps),
      memory: entry.conversation.memory,
      saveSteps: async (write) => {
        if (isFinal(entry.state)) throw new BradkError("lease_lost", "The task has ended.");
        this.#contents.save(entry, write);
      },
      update: async (change, options) => this.#change(entry, change, options ?? {}),
    };
  }

  #change(entry: Entry<Task>, change: Change<Task>, write: WriteOptions & LeaseWrite): Task {
    const { receipt, memory } = write;
    const before = taskOf(entry);
    const after = change(before);
    if (!after || !this.#entries.has(entry.id)) return before;
    const { conversation } = entry;
    if (receipt) entry.receipts.push(this.#receipts.add(conversation.owner, receipt, entry.id));
    this.#contents.save(entry, write);
    if (memory !== undefined) {
      const held = conversation.holdings.conversation?.bytes ?? 0;
      this.#memories.set(conversation.owner, conversation, bytesOf(memory) + held);
    }
    if (write.spent?.tokens || write.spent?.cost) this.#spend(entry.owner, write.spent);
    this.#index.delete(entry);
    this.#write(entry, after);
    return after;
  }

  #candidates({ owner = "", contextId, states }: TaskQuery): Iterable<Entry<Task>> {
    if (contextId === undefined) return this.#entries.values();
    const conversation = this.#conversations.get(keyOf(owner, contextId));
    return (states?.some(isFinal) === false ? conversation?.open : conversation?.entries) ?? [];
  }

  #spend(owner: string, { tokens, cost, resetsAt, at }: Spending & { at: number }): void {
    const known = this.#spending.get(owner);
    const old = known && known.resetsAt > at ? known : { tokens: 0, cost: 0, resetsAt };
    this.#spending.set(owner, { ...old, tokens: old.tokens + tokens, cost: old.cost + cost });
  }

  #checkRoom(): void {
    const bytes = this.#contents.bytes + this.#receipts.bytes + this.items.bytes;
    // With no task open, only a new one can push out what has ended.
    if (bytes >= this.#maxBytes && Object.values(this.#index.counts).some(Boolean)) throw this.#full("is full");
  }

  #full(problem: string): BradkError {
    const fix = "Try again later. To take more, the agent needs more memory or a durable store.";
    const limit = `persistence.max-bytes is ${this.#maxBytes}`;
    return new BradkError("overloaded", `The memory store ${problem} (${limit}). ${fix}`);
  }

  #write(entry: Entry<Task>, task: Task): void {
    const { state, updatedAt, dueAt, wakeAt, inbox } = task;
    // A store with no bound may be given what JSON cannot hold. While a task works, only its bill grows.
    const json = this.#maxBytes === Infinity || (state === "working" && entry.bytes.task) ? "" : JSON.stringify(task);
    if (json) this.#contents.resize(entry, "task", bytesOf(json));
    Object.assign(entry, { task, state, updatedAt, dueAt, wakeAt, inbox });
    this.#index.add(entry);
    const { conversation } = entry;
    conversation.updatedAt = Math.max(conversation.updatedAt, updatedAt);
    if (isRunnable(state)) this.#queue.wake(conversation.key, conversation.owner);
    if (!isFinal(state)) return;
    const hasJustEnded = conversation.open.delete(entry);
    if (!task.keepsSteps) this.#contents.dropSteps(entry);
    else if (hasJustEnded) this.#contents.holdConversation(entry);
    entry.task = json || task;
    this.#ended.set(conversation.owner, entry, this.#contents.sizeOf(entry));
  }

  /** Returns false for one that has to stay. */
  #removeTask(entry: Entry<Task>): boolean {
    if (entry.dueAt !== undefined) return false;
    this.#entries.delete(entry.id);
    this.#contents.dropTask(entry);
    this.#ended.delete(entry.conversation.owner, entry);
    for (const receipt of entry.receipts) receipt.endedAt = entry.updatedAt;
    entry.conversation.entries.delete(entry);
    this.#removeIfEmpty(entry.conversation);
    return true;
  }

  /** Returns false for one that has to stay. */
  #forget(conversation: Conversation<Task>): boolean {
    if (conversation.open.size > 0) return false;
    this.#contents.dropMemory(conversation);
    this.#memories.delete(conversation.owner, conversation);
    this.#removeIfEmpty(conversation);
    return true;
  }

  #removeIfEmpty({ key, entries, memory }: Conversation<Task>): void {
    if (entries.size === 0 && memory === undefined) this.#conversations.delete(key);
  }
}

function taskOf<Task>({ task }: Entry<Task>): Task {
  return typeof task === "string" ? JSON.parse(task) : task;
}
