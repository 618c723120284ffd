/** One owner's items, oldest first, with their sizes. */
interface Share {
  sizes: Map<string, number>;
  chars: number;
}

/** Which bound an item had to go for. */
export type Bound = "count" | "chars";

/**
 * Bounds how many items all owners keep together, and how large. Whoever holds the most makes room, and an owner who
 * holds no more than an equal share loses nothing.
 */
export class SharedQuota {
  readonly #shares = new Map<string, Share>();
  readonly #used = { count: 0, chars: 0 };

  constructor(
    private readonly max: Record<Bound, number>,
    /** Removes the item, through `delete` too, and returns true; or returns false for one that has to stay. */
    private readonly evict: (key: string, bound: Bound) => boolean,
  ) {}

  /** Counts an item as its owner's newest, and makes room for it. */
  set(owner: string, key: string, chars: number): void {
    this.delete(owner, key);
    const share = this.#shares.get(owner) ?? { sizes: new Map<string, number>(), chars: 0 };
    this.#shares.set(owner, share);
    share.sizes.set(key, chars);
    share.chars += chars;
    this.#used.count++;
    this.#used.chars += chars;
    for (const bound of ["chars", "count"] as const) this.#makeRoom(bound, key);
  }

  delete(owner: string, key: string): void {
    const share = this.#shares.get(owner);
    const chars = share?.sizes.get(key);
    if (!share || chars === undefined) return;
    share.sizes.delete(key);
    share.chars -= chars;
    this.#used.count--;
    this.#used.chars -= chars;
    if (share.sizes.size === 0) this.#shares.delete(owner);
  }

  #makeRoom(bound: Bound, newest: string): void {
    const held = (share: Share) => (bound === "chars" ? share.chars : share.sizes.size);
    const passedOver = new Set<Share>();
    while (this.#used[bound] > this.max[bound]) {
      let largest: Share | undefined;
      for (const share of this.#shares.values()) {
        if (!passedOver.has(share) && (!largest || held(share) > held(largest))) largest = share;
      }
      if (!largest || held(largest) <= this.max[bound] / this.#shares.size) return;
      if (!this.#evictFrom(largest, bound, newest)) passedOver.add(largest);
    }
  }

  #evictFrom({ sizes, chars }: Share, bound: Bound, newest: string): boolean {
    // With no auth all callers are one owner, whose many small items must not go for a few large ones.
    const least = bound === "chars" ? chars / sizes.size / 2 : 0;
    for (const [key, size] of sizes) if (key !== newest && size >= least && this.evict(key, bound)) return true;
    return false;
  }
}
