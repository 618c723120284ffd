import { BradkError } from "../errors.js";
import type { Receipt } from "./store.js";

/** A receipt as the memory store holds it. */
export interface KeptReceipt {
  digest: string;
  taskId: string;
  /** When its task ended. It is set once that task is removed, and `prune` goes by it. */
  endedAt?: number;
}

/** The memory store's receipts. None goes before its time, or a resend would run again; so when full, it refuses. */
export class MemoryReceipts {
  readonly #byOwner = new Map<string, Map<string, KeptReceipt>>();
  #count = 0;

  constructor(private readonly max: number) {}

  /** About how much heap they take. */
  get bytes(): number {
    return this.#count * 300;
  }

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

  add(owner: string, { messageId, digest }: Receipt, taskId: string): KeptReceipt {
    const own = this.#byOwner.get(owner) ?? new Map<string, KeptReceipt>();
    if (own.has(messageId)) throw new BradkError("duplicate_message", "That message was already taken.");
    const kept = { digest, taskId, endedAt: undefined };
    this.#byOwner.set(owner, own.set(messageId, kept));
    this.#count++;
    return kept;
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
