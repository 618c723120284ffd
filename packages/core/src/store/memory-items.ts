import { ITEM_PAGE, type Items, type StoredItem } from "./items.js";
import { bytesOf } from "./memory-contents.js";
import { byText, SortedList } from "./sorted-list.js";

const idOf = (space: string, key: string) => `${space} ${key}`;
const sizeOf = (item: StoredItem) => 500 + bytesOf(item.body);

/** The memory store's long-term memory. Nothing is evicted from it: when it is full, it refuses. */
export class MemoryItems implements Items {
  bytes = 0;
  readonly #items = new Map<string, StoredItem>();
  readonly #ids = new SortedList<string>(byText);

  /** `checkRoom` throws if it may not come to hold that many bytes. */
  constructor(private readonly checkRoom: (bytes: number) => void) {}

  async get(space: string, key: string): Promise<string | undefined> {
    return this.#items.get(idOf(space, key))?.body;
  }

  async put(item: StoredItem): Promise<void> {
    const id = idOf(item.space, item.key);
    const old = this.#items.get(id);
    this.checkRoom(this.bytes + sizeOf(item) - (old ? sizeOf(old) : 0));
    this.#remove(id);
    this.#items.set(id, item);
    this.#ids.add(id);
    this.bytes += sizeOf(item);
  }

  async delete(space: string, key: string): Promise<void> {
    this.#remove(idOf(space, key));
  }

  async scan(space: string, after: string, before: string) {
    const page: Pick<StoredItem, "key" | "body">[] = [];
    for (const id of this.#ids.after(idOf(space, after))) {
      const item = this.#items.get(id);
      if (item?.space !== space || item.key >= before || page.length === ITEM_PAGE) break;
      page.push({ key: item.key, body: item.body });
    }
    return page;
  }

  async erase(field: "owner" | "person", value: string): Promise<number> {
    return this.removeWhere((item) => item[field] === value);
  }

  removeWhere(isRemoved: (item: StoredItem) => boolean): number {
    const { size } = this.#items;
    for (const [id, item] of this.#items) if (isRemoved(item)) this.#remove(id);
    return size - this.#items.size;
  }

  #remove(id: string): void {
    const item = this.#items.get(id);
    if (!item) return;
    this.#items.delete(id);
    this.#ids.delete(id);
    this.bytes -= sizeOf(item);
  }
}
