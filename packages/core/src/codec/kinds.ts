import { Document } from "@langchain/core/documents";
import { Command, Overwrite, Send } from "@langchain/langgraph";

/** The own fields of an object. */
export type Fields = Record<string, unknown>;

/** A class whose instances can be stored. `write` gives storable contents, and `read` gets them back. */
export interface Kind {
  /** Part of the stored format. */
  name: string;
  prototype: object;
  write(value: never): unknown;
  read(contents: never): unknown;
}

function kind<Value, Contents>(
  name: string,
  { prototype }: { prototype: object },
  write: (value: Value) => Contents,
  read: (contents: Contents) => Value,
): Kind {
  return { name, prototype, write, read };
}

/** A class that is no more than its own fields. Its constructor may rewrite its arguments, so it is given none. */
function record(name: string, type: { prototype: object }, blank: () => object): Kind {
  const write = (value: object): Fields => ({ ...value });
  return kind(name, type, write, (fields) =>
    Object.defineProperties(blank(), Object.getOwnPropertyDescriptors(fields)),
  );
}

const toBase64 = (view: ArrayBufferView) =>
  Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString("base64");
// Copied, since a small Buffer is a slice of a pool that others share.
const fromBase64 = (text: string) => new Uint8Array(Buffer.from(text, "base64")).buffer;

const VIEWS: (new (buffer: ArrayBuffer) => ArrayBufferView)[] = [
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView],
];

/** All the classes that are stored as themselves, besides errors and messages. */
export const KINDS: readonly Kind[] = [
  kind(
    "Date",
    Date,
    (date: Date) => date.getTime(),
    (time) => new Date(time),
  ),
  kind(
    "Map",
    Map,
    (map: Map<unknown, unknown>) => [...map],
    (entries) => new Map(entries),
  ),
  kind(
    "Set",
    Set,
    (set: Set<unknown>) => [...set],
    (items) => new Set(items),
  ),
  kind(
    "RegExp",
    RegExp,
    ({ source, flags, lastIndex }: RegExp) => ({ source, flags, lastIndex }),
    ({ source, flags, lastIndex }) => Object.assign(new RegExp(source, flags), { lastIndex }),
  ),
  kind("URL", URL, String, (text) => new URL(text)),
  kind("URLSearchParams", URLSearchParams, String, (text) => new URLSearchParams(text)),
  kind("Buffer", Buffer, toBase64, (text) => Buffer.from(text, "base64")),
  kind("ArrayBuffer", ArrayBuffer, (buffer: ArrayBuffer) => toBase64(new DataView(buffer)), fromBase64),
  ...VIEWS.map((View) => kind(View.name, View, toBase64, (text) => new View(fromBase64(text)))),
  record("Document", Document, () => new Document({ pageContent: "" })),
  record("Send", Send, () => new Send("", null)),
  record("Command", Command, () => new Command({})),
  record("Overwrite", Overwrite, () => new Overwrite(null)),
];
