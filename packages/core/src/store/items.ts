/** One entry of long-term memory. `space` and `key` are short, and have only the characters 0-9, a-f and `.`. */
export interface StoredItem {
  space: string;
  key: string;
  /** The owner of the task that wrote it; absent if it is the whole agent's. */
  owner?: string;
  /** The name of the person whom that owner, an agent, was working for. */
  person?: string;
  expiresAt?: number;
  /** JSON. */
  body: string;
}

/** How many items `Items.scan` gives at most. */
export const ITEM_PAGE = 100;

/** A store's long-term memory. Reads may return an item that has expired. */
export interface Items {
  /** An item's body. */
  get(space: string, key: string): Promise<string | undefined>;
  /** Adds an item, or replaces the one with its space and key. A store that is full throws `overloaded`. */
  put(item: StoredItem): Promise<void>;
  delete(space: string, key: string): Promise<void>;
  /** The first `ITEM_PAGE` items whose keys lie between these two, in the order of their keys. */
  scan(space: string, after: string, before: string): Promise<Pick<StoredItem, "key" | "body">[]>;
  /** Removes the items with this owner, or this person, and returns how many there were. */
  erase(field: "owner" | "person", value: string): Promise<number>;
}
