import type { Packed } from "../codec/packer.js";
import type { Holder, PieceChange } from "../store/store.js";

/** The pieces that one holder has in the store. */
export class HeldPieces {
  #hashes: Set<string>;

  /** It need not hold what is `borrowed`: another holder keeps that for at least as long. */
  constructor(
    private readonly holder: Holder,
    stored: Packed[],
    private readonly borrowed: string[] = [],
  ) {
    this.#hashes = new Set(stored.flatMap(({ hashes }) => hashes));
  }

  /** What to tell the store so that it holds these values, and no others. They count as stored from now on. */
  change(values: Packed[]): PieceChange[] {
    const before = this.#hashes;
    this.#hashes = new Set(values.flatMap(({ hashes }) => hashes));
    const add = new Map<string, string>();
    for (const value of values) {
      for (const [hash, text] of value.pieces ?? []) if (!before.has(hash)) add.set(hash, text);
      value.pieces = undefined;
    }
    for (const hash of add.size > 0 ? this.borrowed : []) add.delete(hash);
    const release = [...before].filter((hash) => !this.#hashes.has(hash));
    return add.size + release.length > 0 ? [{ holder: this.holder, add, release }] : [];
  }
}
