import {
  BaseStore,
  type GetOperation,
  type Item,
  type ListNamespacesOperation,
  type Operation,
  type OperationResults,
  type PutOperation,
  type SearchOperation,
} from "@langchain/langgraph";
import { deserialize, serialize } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { ITEM_PAGE, type Items, type StoredItem } from "../store/items.js";
import { byText } from "../store/sorted-list.js";
import { filterOf, scorerOf } from "./matching.js";

/** Whose memory a store is. */
export type MemorySpace = Pick<StoredItem, "space" | "owner" | "person">;

type Kept = Item & { expiresAt?: number };
type Found = Item & { score?: number };

const MAX_ITEM_BYTES = 256 * 1024;
const MAX_LABELS = 32;

/** An item's key starts with this for each prefix of its namespace, so a search reads only what lies under its own. */
const pathOf = (namespace: readonly string[]) => namespace.map((label) => `${digest(label).slice(0, 16)}.`).join("");
const keyOf = (namespace: string[], key: string) => pathOf(namespace) + digest(namespace, key);
const idOf = ({ namespace, key }: Item) => JSON.stringify([namespace, key]);

const bestFirst = (a: Found, b: Found) =>
  (b.score ?? 0) - (a.score ?? 0) || Number(b.updatedAt) - Number(a.updatedAt) || byText(idOf(a), idOf(b));

/** Long-term memory, as a LangGraph `BaseStore`. It is kept where the agent's tasks are. */
export class LongTermMemory extends BaseStore {
  // These are # fields, so that logging a config shows nothing of the store.
  readonly #items: Items;
  readonly #space: MemorySpace;
  readonly #retentionMs: number;

  /** @internal */
  constructor(items: Items, space: MemorySpace, retentionMs = Infinity) {
    super();
    this.#items = items;
    this.#space = space;
    this.#retentionMs = retentionMs;
  }

  /**
   * Stores an item. With `ttl` it expires after that many minutes, as in LangGraph's own stores.
   *
   * @example await store.put(["cells"], "cell-7", { note: "Under maintenance" }, undefined, { ttl: 60 });
   */
  override async put(
    namespace: string[],
    key: string,
    value: Record<string, unknown>,
    index?: false | string[],
    { ttl = Infinity }: { ttl?: number } = {},
  ): Promise<void> {
    if (!(ttl > 0)) throw new BradkError("invalid_state", "An item's ttl must be a number of minutes above 0.");
    const retentionMs = Math.min(ttl * 60_000, this.#retentionMs);
    if (retentionMs === this.#retentionMs) return super.put(namespace, key, value, index);
    return new LongTermMemory(this.#items, this.#space, retentionMs).put(namespace, key, value, index);
  }

  async batch<Operations extends Operation[]>(operations: Operations): Promise<OperationResults<Operations>> {
    const results: unknown[] = [];
    for (const operation of operations) {
      if ("value" in operation) results.push(await this.#put(operation));
      else if ("key" in operation) results.push(await this.#get(operation));
      else if ("namespacePrefix" in operation) results.push(await this.#search(operation));
      else results.push(await this.#namespaces(operation));
    }
    // Each result is that of its operation's kind.
    return results as OperationResults<Operations>;
  }

  async #get({ namespace, key }: GetOperation): Promise<Item | null> {
    const body = await this.#items.get(this.#space.space, keyOf(namespace, key));
    return (body && itemIn(body)) || null;
  }

  async #put({ namespace, key, value }: PutOperation): Promise<void> {
    if (value === null) return this.#items.delete(this.#space.space, keyOf(namespace, key));
    const updatedAt = new Date();
    const createdAt = (await this.#get({ namespace, key }))?.createdAt ?? updatedAt;
    const until = Number(updatedAt) + this.#retentionMs;
    const expiresAt = until < Number.MAX_SAFE_INTEGER ? until : undefined;
    const body = serialize({ namespace, key, value, createdAt, updatedAt, expiresAt }, "The item");
    if (Buffer.byteLength(body) > MAX_ITEM_BYTES || namespace.length > MAX_LABELS) {
      const limits = `${MAX_ITEM_BYTES / 1024} KiB, and its namespace ${MAX_LABELS} labels`;
      throw new BradkError("invalid_state", `An item of long-term memory may have at most ${limits}.`);
    }
    await this.#items.put({ ...this.#space, key: keyOf(namespace, key), expiresAt, body });
  }

  async #search({ namespacePrefix, filter, query, limit = 10, offset = 0 }: SearchOperation): Promise<Found[]> {
    const [passes, scoreOf] = [filterOf(filter), query?.trim() ? scorerOf(query) : undefined];
    let best: Found[] = [];
    for await (const item of this.#under(namespacePrefix)) {
      if (!passes(item.value)) continue;
      const score = scoreOf?.(item);
      if (score !== 0) best.push(score ? { ...item, score } : item);
      if (best.length > 2 * (offset + limit)) best = best.sort(bestFirst).slice(0, offset + limit);
    }
    return best.sort(bestFirst).slice(offset, offset + limit);
  }

  async #namespaces({ matchConditions = [], maxDepth, limit, offset }: ListNamespacesOperation): Promise<string[][]> {
    const found = new Map<string, string[]>();
    for await (const { namespace } of this.#under([])) {
      const matches = matchConditions.every(({ matchType, path }) => {
        const start = matchType === "prefix" ? 0 : namespace.length - path.length;
        return (
          path.length <= namespace.length && path.every((label, at) => [namespace[start + at], "*"].includes(label))
        );
      });
      const shown = namespace.slice(0, maxDepth);
      if (matches) found.set(shown.join("\0"), shown);
    }
    const sorted = [...found].sort(([a], [b]) => byText(a, b));
    return sorted.slice(offset, offset + limit).map(([, namespace]) => namespace);
  }

  async *#under(prefix: string[]): AsyncGenerator<Item> {
    const path = pathOf(prefix);
    for (let after: string | undefined = path; after !== undefined; ) {
      const page = await this.#items.scan(this.#space.space, after, `${path}g`);
      for (const item of page.map(({ body }) => itemIn(body))) {
        if (item && prefix.every((label, at) => item.namespace[at] === label)) yield item;
      }
      after = page[ITEM_PAGE - 1]?.key;
    }
  }
}

/** Undefined for one that has expired. */
function itemIn(body: string): Item | undefined {
  // `#put` wrote it.
  const { expiresAt = Infinity, ...item } = deserialize(body) as Kept;
  return expiresAt > Date.now() ? item : undefined;
}
