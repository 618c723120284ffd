import { BradkError } from "../errors.js";
import type { Receipt } from "./store.js";

interface Kept {
  digest: string;
  taskId: string;
  /** When its task ended, once that has been evicted. */
  endedAt?: number;
}

/** The memory store's receipts. None goes before its time, or a resend would run again; so when full, it refuses. */
export class MemoryReceipts {
  readonly #byOwner = new Map<string, Map<string, Kept>>();
  #count = 0;

  constructor(private readonly max: number) {}

  get(owner: string, messageId: string): (Receipt & { taskId: string }) | undefined {
    const kept = this.#byOwner.get(owner)?.get(messageId);
    return kept && { messageId, digest: kept.digest, taskId: kept.taskId };
  }

  /** Throws if it is full and `owner` holds an equal share or more. */
  checkRoom(owner: string): void {
    if (this.#count < this.max || (this.#byOwner.get(owner)?.size ?? 0) < this.max / this.#byOwner.size) return;
    const fix =
      "Try again later. To take more, the agent needs a shorter persistence.task-retention or a durable store.";
    throw new BradkError("overloaded", `The memory store holds its limit of ${this.max} message ids. ${fix}`);
  }

  add(owner: string, { messageId, digest }: Receipt, taskId: string): void {
    const own = this.#byOwner.get(owner) ?? new Map<string, Kept>();
    if (own.has(messageId)) throw new BradkError("duplicate_message", "That message was already taken.");
    this.#byOwner.set(owner, own.set(messageId, { digest, taskId, endedAt: undefined }));
    this.#count++;
  }

  /** Says that these receipts' task has gone. They stay until `prune` would have removed it. */
  outlive(owner: string, messageIds: string[], endedAt: number): void {
    for (const messageId of messageIds) {
      const kept = this.#byOwner.get(owner)?.get(messageId);
      if (kept) kept.endedAt = endedAt;
    }
  }

  prune(tasksBefore: number): void {
    for (const [owner, own] of this.#byOwner) {
      for (const [messageId, { endedAt = Infinity }] of own) {
        if (endedAt < tasksBefore && own.delete(messageId)) this.#count--;
      }
      if (own.size === 0) this.#byOwner.delete(owner);
    }
  }
}
