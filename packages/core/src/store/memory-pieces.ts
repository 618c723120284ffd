import type { PieceChange } from "./store.js";

/** The pieces that one holder has. */
export interface Holding {
  hashes: Set<string>;
  bytes: number;
}

/** The memory store's pieces. Each is kept once, until its last holder lets go. */
export class MemoryPieces {
  bytes = 0;
  /** As bytes, since a string may take twice its size, and a slice keeps the whole of its string alive. */
  readonly #pieces = new Map<string, { json: Buffer; holders: number }>();

  read(hashes: string[]): Map<string, string> {
    const found = hashes.map((hash) => [hash, this.#pieces.get(hash)?.json] as const);
    return new Map(found.flatMap(([hash, json]) => (json ? [[hash, JSON.parse(json.toString())]] : [])));
  }

  add(holding: Holding, added: PieceChange["add"]): void {
    for (const [hash, text] of added) {
      if (holding.hashes.has(hash)) continue;
      const piece = this.#pieces.get(hash) ?? { json: Buffer.from(JSON.stringify(text)), holders: 0 };
      if (piece.holders++ === 0) this.bytes += piece.json.length;
      this.#pieces.set(hash, piece);
      holding.hashes.add(hash);
      holding.bytes += piece.json.length;
    }
  }

  /** Lets go of these, or of all. */
  release(holding: Holding | undefined, hashes: Iterable<string> = holding?.hashes ?? []): void {
    for (const hash of hashes) {
      const piece = this.#pieces.get(hash);
      if (!piece || !holding?.hashes.delete(hash)) continue;
      holding.bytes -= piece.json.length;
      if (--piece.holders > 0) continue;
      this.#pieces.delete(hash);
      this.bytes -= piece.json.length;
    }
  }
}
