// Large JSON is stored as pieces, each under its hash. These texts are part of the stored format:
//
//   list    #HASH,HASH    the pieces, joined. With a further # for each level, what they join to is itself a list
//   packed  @BYTES JSON   JSON in which a string that starts with MARK is the list of a long string
//           @BYTES LIST   the list of such JSON
import { createHash } from "node:crypto";
import { BradkError } from "../errors.js";
import type { ReadPieces } from "../store/store.js";
import { chunksOf } from "./chunks.js";
import { type LongString, StringCache } from "./string-cache.js";

/** A string, or JSON, that is shorter than this stays where it is. */
const INLINE_CHARS = 4096;
/** A string of the user's that starts with it is stored as pieces too, so none is taken for a list. */
const MARK = "\ue000";
/** Chunks are small where a step often adds a little, and large where the text is most often a file. */
const [JSON_BITS, STRING_BITS] = [12, 16];
const PACKED = /^@(\d+) /;

/** A value as it is stored. */
export interface Packed {
  text: string;
  /** All that `text` needs. */
  hashes: string[];
  /** Those pieces, by their hashes, until they are stored. */
  pieces?: Map<string, string>;
}

/** How large the value in a packed text is; 0 for a text that has all of its value. */
export const packedBytes = (text = ""): number => Number(PACKED.exec(text)?.[1] ?? 0);

/** Turns JSON into a short text and its pieces, and back. Equal stretches of any two values are the same pieces. */
export class Packer {
  readonly #cache = new StringCache();

  constructor(private readonly read: ReadPieces) {}

  /** A small value is plain JSON, with no pieces. */
  readonly pack = (json: unknown): Packed => {
    const pieces = new Map<string, string>();
    let bytes = 0;
    const text = JSON.stringify(json, (_key, value) => {
      if (typeof value !== "string" || (value.length < INLINE_CHARS && value[0] !== MARK)) return value;
      const long = this.#cache.withText(value) ?? this.#cache.add(split(value));
      for (const piece of long.pieces) pieces.set(...piece);
      bytes += long.bytes;
      return MARK + long.list;
    });
    if (bytes === 0 && text.length < INLINE_CHARS) return { text, hashes: [] };
    const short = text.length < INLINE_CHARS ? text : listOf(text, JSON_BITS, pieces);
    return { text: `@${bytes + Buffer.byteLength(text)} ${short}`, hashes: [...pieces.keys()], pieces };
  };

  /** The JSON that `pack` was given. With `keep`, its long strings are cached, since they will be packed again. */
  async unpack(text: string, keep = false): Promise<Packed & { json: unknown }> {
    if (!PACKED.test(text)) return { text, hashes: [], json: JSON.parse(text) };
    const short = text.replace(PACKED, "");
    const [outer] = short.startsWith("#") ? await this.#join([short]) : [];
    const root = { json: JSON.parse(outer?.text ?? short) };
    const places = [...marksIn(root)];
    const strings = new Map(places.map(({ list }) => [list, this.#cache.withList(list)]));
    const missing = [...strings].flatMap(([list, long]) => (long ? [] : list));
    for (const long of await this.#join(missing)) strings.set(long.list, keep ? this.#cache.add(long) : long);
    for (const { holder, key, list } of places) Reflect.set(holder, key, strings.get(list)?.text);
    const hashes = [outer, ...strings.values()].flatMap((long) => [...(long?.pieces.keys() ?? [])]);
    return { text, hashes, json: root.json };
  }

  /** Reads the texts of these lists, with one request for each level. */
  async #join(lists: string[]): Promise<LongString[]> {
    const all = lists.map((list) => {
      const text = list.replace(/^#+/, "");
      return { list, text, levels: list.length - text.length, pieces: new Map<string, string>() };
    });
    for (let open = all; open.length > 0; open = open.filter(({ levels }) => levels > 0)) {
      const found = await this.read([...new Set(open.flatMap(({ text }) => text.split(",")))]);
      for (const each of open) {
        const hashes = each.text.split(",");
        const texts = hashes.map((hash) => found.get(hash) ?? missingPiece());
        each.text = texts.join("");
        each.levels--;
        // As slices of the whole, the pieces take no memory of their own.
        let end = 0;
        for (const [at, { length }] of texts.entries()) {
          end += length;
          each.pieces.set(String(hashes[at]), each.text.slice(end - length, end));
        }
      }
    }
    return all.map(({ list, text, pieces }) => ({ list, text, pieces, bytes: Buffer.byteLength(text) }));
  }
}

function split(text: string): LongString {
  const pieces = new Map<string, string>();
  return { text, list: listOf(text, STRING_BITS, pieces), pieces, bytes: Buffer.byteLength(text) };
}

/** Adds a text's pieces to `pieces`, and returns their list. */
function listOf(text: string, bits: number, pieces: Map<string, string>): string {
  const hashes = Array.from(chunksOf(text, bits), (chunk) => {
    // UTF-8 would make all lone surrogates alike.
    const hash = createHash("sha256").update(chunk, "utf16le").digest("base64url");
    pieces.set(hash, chunk);
    return hash;
  });
  return `#${hashes.length > 16 ? listOf(hashes.join(), JSON_BITS, pieces) : hashes.join()}`;
}

function* marksIn(root: object): Generator<{ holder: object; key: string; list: string }> {
  const holders = [root];
  for (let holder = holders.pop(); holder; holder = holders.pop()) {
    for (const [key, value] of Object.entries(holder)) {
      if (typeof value === "object" && value) holders.push(value);
      else if (typeof value === "string" && value[0] === MARK) yield { holder, key, list: value.slice(1) };
    }
  }
}

function missingPiece(): never {
  throw new BradkError("not_found", "Some of the task's content is no longer stored.");
}
