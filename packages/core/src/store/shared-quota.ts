/** One owner's items, oldest first, with their sizes. */
interface Share<Item> {
  sizes: Map<Item, number>;
  chars: number;
}

/** Which bound an item had to go for. */
export type Bound = "count" | "chars";

/**
 * Bounds how many items all owners keep together, and how large. Whoever holds the most makes room, and an owner who
 * holds no more than an equal share loses nothing.
 */
export class SharedQuota<Item> {
  readonly #shares = new Map<string, Share<Item>>();
  readonly #used = { count: 0, chars: 0 };

  constructor(
    private readonly max: Record<Bound, number>,
    /** Removes the item, through `delete` too, and returns true; or returns false for one that has to stay. */
    private readonly evict: (item: Item, bound: Bound) => boolean,
  ) {}

  /** Counts an item as its owner's newest, and makes room for it. */
  set(owner: string, item: Item, chars: number): void {
    this.delete(owner, item);
    const share = this.#shares.get(owner) ?? { sizes: new Map<Item, number>(), chars: 0 };
    this.#shares.set(owner, share);
    share.sizes.set(item, chars);
    share.chars += chars;
    this.#used.count++;
    this.#used.chars += chars;
    for (const bound of ["chars", "count"] as const) this.#makeRoom(bound, item);
  }

  delete(owner: string, item: Item): void {
    const share = this.#shares.get(owner);
    const chars = share?.sizes.get(item);
    if (!share || chars === undefined) return;
    share.sizes.delete(item);
    share.chars -= chars;
    this.#used.count--;
    this.#used.chars -= chars;
    if (share.sizes.size === 0) this.#shares.delete(owner);
  }

  #makeRoom(bound: Bound, newest: Item): void {
    const held = (share: Share<Item>) => (bound === "chars" ? share.chars : share.sizes.size);
    const passedOver = new Set<Share<Item>>();
    while (this.#used[bound] > this.max[bound]) {
      let largest: Share<Item> | undefined;
      for (const share of this.#shares.values()) {
        if (!passedOver.has(share) && (!largest || held(share) > held(largest))) largest = share;
      }
      if (!largest || held(largest) <= this.max[bound] / this.#shares.size) return;
      if (!this.#evictFrom(largest, bound, newest)) passedOver.add(largest);
    }
  }

  #evictFrom({ sizes, chars }: Share<Item>, bound: Bound, newest: Item): boolean {
    // With no auth all callers are one owner, whose many small items must not go for a few large ones.
    const least = bound === "chars" ? chars / sizes.size / 2 : 0;
    for (const [item, size] of sizes) if (item !== newest && size >= least && this.evict(item, bound)) return true;
    return false;
  }
}
