/** A list that is kept in order, and can be read from any place in it. No two of its items may compare equal. */
export class SortedList<Position, Item extends Position = Position> {
  readonly #items: Item[] = [];

  constructor(private readonly compare: (a: Position, b: Position) => number) {}

  get size(): number {
    return this.#items.length;
  }

  add(item: Item): void {
    this.#items.splice(this.#indexAfter(item), 0, item);
  }

  /** Removes an item that it has, and that has not moved since it was added. */
  delete(item: Position): void {
    this.#items.splice(this.#indexAfter(item) - 1, 1);
  }

  /** The items that come after `position`, or all. */
  *after(position?: Position): Generator<Item> {
    for (let at = position === undefined ? 0 : this.#indexAfter(position); ; at++) {
      const item = this.#items[at];
      if (item === undefined) return;
      yield item;
    }
  }

  #indexAfter(position: Position): number {
    let [low, high] = [0, this.#items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.compare(this.#items[middle] ?? position, position) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** Orders texts by their code units, as the SQL stores order their keys. */
export const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);
