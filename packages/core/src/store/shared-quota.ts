/** One owner's items, oldest first, with their sizes. */
interface Share<Item> {
  sizes: Map<Item, number>;
  bytes: number;
}

/** Which bound an item had to go for. */
export type Bound = "count" | "bytes";

/**
 * Bounds how many items all owners keep together, and how large. Whoever holds the most makes room, and an owner who
 * holds no more than an equal share loses nothing.
 */
export class SharedQuota<Item> {
  readonly #shares = new Map<string, Share<Item>>();
  readonly #used = { count: 0, bytes: 0 };

  constructor(
    private readonly max: Record<Bound, number>,
    /** Removes the item, through `delete` too, and returns true; or returns false for one that has to stay. */
    private readonly evict: (item: Item, bound: Bound) => boolean,
  ) {}

  /** Counts an item as its owner's newest, and makes room for it. */
  set(owner: string, item: Item, bytes: number): void {
    this.delete(owner, item);
    const share = this.#shares.get(owner) ?? { sizes: new Map<Item, number>(), bytes: 0 };
    this.#shares.set(owner, share);
    share.sizes.set(item, bytes);
    share.bytes += bytes;
    this.#used.count++;
    this.#used.bytes += bytes;
    for (const bound of ["bytes", "count"] as const) this.#makeRoom(bound, item);
  }

  delete(owner: string, item: Item): void {
    const share = this.#shares.get(owner);
    const bytes = share?.sizes.get(item);
    if (!share || bytes === undefined) return;
    share.sizes.delete(item);
    share.bytes -= bytes;
    this.#used.count--;
    this.#used.bytes -= bytes;
    if (share.sizes.size === 0) this.#shares.delete(owner);
  }

  #makeRoom(bound: Bound, newest: Item): void {
    const held = (share: Share<Item>) => (bound === "bytes" ? share.bytes : share.sizes.size);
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

  #evictFrom({ sizes, bytes }: Share<Item>, bound: Bound, newest: Item): boolean {
    // With no auth all callers are one owner, whose many small items must not go for a few large ones.
    const least = bound === "bytes" ? bytes / sizes.size / 2 : 0;
    for (const [item, size] of sizes) if (item !== newest && size >= least && this.evict(item, bound)) return true;
    return false;
  }
}
