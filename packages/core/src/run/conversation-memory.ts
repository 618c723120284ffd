import type { Packed } from "../codec/packer.js";
import { fromStored, toStored } from "../codec/serialization.js";
import { digest } from "../digest.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import type { PieceChange } from "../store/store.js";
import { HeldPieces } from "./held-pieces.js";
import type { Job } from "./job.js";
import type { Memory, StoredMemory, Values } from "./program.js";

/** What replaces a conversation's memory. */
export interface MemoryWrite {
  memory: string;
  pieces: PieceChange[];
}

/**
 * A conversation's memory, as a run found it. It is stored as two lines, the second of which is the state. Only the end
 * of a turn replaces that, so the task's checkpoints can share its pieces. Format 1 has all of it in one line.
 */
export class ConversationMemory {
  /** The state as it is stored. */
  state: Packed | undefined;
  /** Differs once another turn has finished. */
  readonly mark: string;
  readonly #held: HeldPieces;

  private constructor(
    readonly found: StoredMemory,
    private readonly packer: Job["packer"],
    stored: Packed[],
  ) {
    this.state = stored[1];
    this.mark = found.values ? digest((this.state ?? this.#pack(found.values)).text) : "";
    this.#held = new HeldPieces("conversation", stored);
  }

  static async load({ memory, packer }: Job): Promise<ConversationMemory> {
    const lines = await Promise.all(memory?.split("\n").map((line) => packer.unpack(line)) ?? []);
    const [rest, values] = await Promise.all(lines.map(({ json }) => fromStored<StoredMemory & Values>(json)));
    const stored = lines.map(({ text, hashes }) => ({ text, hashes }));
    return new ConversationMemory({ ...rest, ...(values && { values }) }, packer, stored);
  }

  /** The memory as it was found, with these turns that have no answer. */
  withUnfinished(unfinished: UnfinishedTurn[]): MemoryWrite {
    const { values, ...rest } = this.found;
    this.state ??= this.#pack(values);
    return this.#write({ ...rest, unfinished }, this.state);
  }

  replacedBy({ values, ...rest }: Memory): MemoryWrite {
    return this.#write(rest, this.#pack(values));
  }

  #pack(value: unknown): Packed {
    return this.packer.pack(toStored(value, "The state"));
  }

  #write(rest: StoredMemory, state: Packed): MemoryWrite {
    const first = this.#pack(rest);
    return { memory: `${first.text}\n${state.text}`, pieces: this.#held.change([first, state]) };
  }
}
