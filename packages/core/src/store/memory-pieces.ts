import type { PieceChange } from "./store.js";

/** The pieces that one holder has. */
export interface Holding {
  hashes: Set<string>;
  bytes: number;
}

/** The memory store's pieces. Each is kept once, until its last holder lets go. */
export class MemoryPieces {
  bytes = 0;
  readonly #pieces = new Map<string, { text: string; bytes: number; holders: number }>();

  read(hashes: string[]): Map<string, string> {
    const found = hashes.map((hash) => [hash, this.#pieces.get(hash)?.text] as const);
    return new Map(found.flatMap(([hash, text]) => (text === undefined ? [] : [[hash, text]])));
  }

  add(holding: Holding, added: PieceChange["add"]): void {
    for (const [hash, text] of added) {
      if (holding.hashes.has(hash)) continue;
      // Copied, since a slice would keep the whole of its string alive.
      const piece = this.#pieces.get(hash) ?? {
        text: structuredClone(text),
        bytes: Buffer.byteLength(text),
        holders: 0,
      };
      if (piece.holders++ === 0) this.bytes += piece.bytes;
      this.#pieces.set(hash, piece);
      holding.hashes.add(hash);
      holding.bytes += piece.bytes;
    }
  }

  /** Lets go of these, or of all. */
  release(holding: Holding | undefined, hashes: Iterable<string> = holding?.hashes ?? []): void {
    for (const hash of hashes) {
      const piece = this.#pieces.get(hash);
      if (!piece || !holding?.hashes.delete(hash)) continue;
      holding.bytes -= piece.bytes;
      if (--piece.holders > 0) continue;
      this.#pieces.delete(hash);
      this.bytes -= piece.bytes;
    }
  }
}
