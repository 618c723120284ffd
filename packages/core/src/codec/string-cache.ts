import { LRUCache } from "lru-cache";
import { shareOfHeap } from "../settings/settings.js";

/** A long string, with the pieces that it is stored as. */
export interface LongString {
  text: string;
  /** Names its pieces. */
  list: string;
  pieces: Map<string, string>;
  bytes: number;
}

const MAX_BYTES = Math.min(64 * 2 ** 20, shareOfHeap(10));
const KEPT_MS = 600_000;

/** V8 hashes a long string by its length alone. Two that have the same sample take each other's place. */
function sampleOf(text: string): string {
  const middle = text.length >> 1;
  return [text.length, text.slice(0, 64), text.slice(middle, middle + 64), text.slice(-64)].join();
}

/** The long strings that were last stored or read, so that a step or a turn need not hash or load them again. */
export class StringCache {
  readonly #lists = new Map<string, string>();
  readonly #strings = new LRUCache<string, LongString>({
    maxSize: MAX_BYTES,
    // One character that is not ASCII can double the size of a string.
    sizeCalculation: ({ text, bytes }) => (bytes === text.length ? bytes : 2 * text.length) + 1000,
    ttl: KEPT_MS,
    updateAgeOnGet: true,
    onInsert: ({ text }, list) => this.#lists.set(sampleOf(text), list),
    dispose: ({ text }) => this.#lists.delete(sampleOf(text)),
  });

  withText(text: string): LongString | undefined {
    const found = this.withList(this.#lists.get(sampleOf(text)) ?? "");
    return found?.text === text ? found : undefined;
  }

  withList(list: string): LongString | undefined {
    return this.#strings.get(list);
  }

  add(long: LongString): LongString {
    this.#strings.set(long.list, long);
    return long;
  }
}
