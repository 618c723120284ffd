import { setImmediate } from "node:timers";
import { type Holding, MemoryPieces } from "./memory-pieces.js";
import type { Holder, LeaseWrite, PieceChange } from "./store.js";

/** What the memory store holds for a conversation. */
export interface ConversationContents {
  memory?: string;
  holdings: Partial<Record<Holder, Holding>>;
}

/** What it holds for a task. */
export interface TaskContents {
  conversation: ConversationContents;
  /** Present from its first lease for as long as it keeps them. */
  steps?: Map<string, string>;
  history?: Map<string, string>;
  /** Of the task, its steps and its history, without their pieces. */
  bytes: { task: number; steps: number; history: number };
  holdings: Partial<Record<Holder, Holding>>;
}

export const bytesOf = (text = ""): number => Buffer.byteLength(text);

/** Changes the memory store's steps, memories and pieces, and counts the bytes of it all. */
export class MemoryContents {
  readonly pieces = new MemoryPieces();
  #otherBytes = 0;

  get bytes(): number {
    return this.#otherBytes + this.pieces.bytes;
  }

  save(task: TaskContents, { steps = new Map(), pieces = [], memory, history }: LeaseWrite): void {
    if (history && !task.history?.has(history.key)) {
      task.history = (task.history ?? new Map()).set(history.key, history.text);
      this.resize(task, "history", task.bytes.history + bytesOf(history.text));
    }
    const kept = task.steps;
    for (const [key, text] of kept ? steps : []) {
      this.resize(task, "steps", task.bytes.steps + bytesOf(text) - bytesOf(kept?.get(key)));
      text ? kept?.set(key, text) : kept?.delete(key);
    }
    for (const { holder, add, release = [] } of pieces) {
      if (add.size + release.length === 0) continue;
      const { holdings } = holder === "conversation" ? task.conversation : task;
      holdings[holder] ??= { hashes: new Set(), bytes: 0 };
      this.pieces.add(holdings[holder], add);
      this.pieces.release(holdings[holder], release);
    }
    if (memory !== undefined) this.#remember(task.conversation, memory);
  }

  resize({ bytes }: TaskContents, part: keyof TaskContents["bytes"], size: number): void {
    this.#otherBytes += size - bytes[part];
    bytes[part] = size;
  }

  /** See `InsertOptions.stepsOf`. */
  copySteps(from: TaskContents, to: TaskContents): void {
    to.steps = new Map();
    const pieces = (["task", "steps", "checkpoints"] as const).map((holder) =>
      this.#all(from.holdings[holder], holder),
    );
    this.save(to, { steps: from.steps, pieces });
  }

  /** Lets a task that has ended keep its checkpoints whatever becomes of its conversation, whose pieces they share. */
  holdConversation(task: TaskContents): void {
    this.save(task, { pieces: [this.#all(task.conversation.holdings.conversation, "checkpoints")] });
  }

  /** How much a task holds in all. */
  sizeOf({ bytes, holdings }: TaskContents): number {
    const sizes = [...Object.values(bytes), ...Object.values(holdings).map((holding) => holding.bytes)];
    return sizes.reduce((a, b) => a + b);
  }

  #all(holding: Holding | undefined, holder: Holder): PieceChange {
    return { holder, add: this.pieces.read([...(holding?.hashes ?? [])]) };
  }

  dropSteps(task: TaskContents): void {
    task.steps = undefined;
    this.resize(task, "steps", 0);
    for (const holder of ["steps", "checkpoints"] as const) this.pieces.release(task.holdings[holder]);
  }

  dropTask(task: TaskContents): void {
    this.dropSteps(task);
    this.resize(task, "task", 0);
    this.resize(task, "history", 0);
    // Whoever has just been handed the task loads its content before this turn of the event loop ends.
    if (task.holdings.task) setImmediate(() => this.pieces.release(task.holdings.task));
  }

  dropMemory(conversation: ConversationContents): void {
    this.#remember(conversation, undefined);
    this.pieces.release(conversation.holdings.conversation);
  }

  #remember(conversation: ConversationContents, memory: string | undefined): void {
    this.#otherBytes += bytesOf(memory) - bytesOf(conversation.memory);
    conversation.memory = memory;
  }
}
