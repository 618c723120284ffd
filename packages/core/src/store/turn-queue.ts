/** A queue in which owners take turns, and each one's items keep their order. */
export class TurnQueue<Item> {
  /** The owner whose turn it is comes first. */
  readonly #queues = new Map<string, Set<Item>>();

  get isEmpty(): boolean {
    return this.#queues.size === 0;
  }

  /** An item that is queued already keeps its place. */
  add(owner: string, item: Item): void {
    this.#queues.set(owner, (this.#queues.get(owner) ?? new Set<Item>()).add(item));
  }

  /** Takes the next item, if there is one and it is `ready`. */
  take(ready: (item: Item) => boolean = () => true): Item | undefined {
    for (const [owner, queue] of this.#queues) {
      for (const item of queue) {
        if (!ready(item)) return undefined;
        queue.delete(item);
        this.#queues.delete(owner);
        if (queue.size > 0) this.#queues.set(owner, queue);
        return item;
      }
    }
    return undefined;
  }
}
