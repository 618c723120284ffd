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

/** A built-in class, whose name no bundler changes. */
function builtIn<Contents>(
  { name, prototype }: { name: string; prototype: object },
  write: (value: never) => Contents,
  read: (contents: Contents) => unknown,
): Kind {
  return { name, prototype, write, read };
}

/** A class that is no more than its own fields. Its constructor may rewrite its arguments, so it is given none. */
function record(name: string, type: { prototype: object }, blank: () => object): Kind {
  const read = (fields: Fields) => Object.defineProperties(blank(), Object.getOwnPropertyDescriptors(fields));
  return { name, prototype: type.prototype, write: (value: object) => ({ ...value }), read };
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
  builtIn(Date, Number, (time) => new Date(time)),
  builtIn(Map, Array.from<[unknown, unknown]>, (entries) => new Map(entries)),
  builtIn(Set, Array.from, (items) => new Set(items)),
  builtIn(
    RegExp,
    ({ source, flags, lastIndex }: RegExp) => ({ source, flags, lastIndex }),
    ({ source, flags, lastIndex }) => Object.assign(new RegExp(source, flags), { lastIndex }),
  ),
  builtIn(URL, String, (text) => new URL(text)),
  builtIn(URLSearchParams, String, (text) => new URLSearchParams(text)),
  builtIn(Buffer, toBase64, (text) => Buffer.from(text, "base64")),
  builtIn(ArrayBuffer, (buffer: ArrayBuffer) => toBase64(new DataView(buffer)), fromBase64),
  ...VIEWS.map((View) => builtIn(View, toBase64, (text) => new View(fromBase64(text)))),
  record("Document", Document, () => new Document({ pageContent: "" })),
  record("Send", Send, () => new Send("", null)),
  record("Command", Command, () => new Command({})),
  record("Overwrite", Overwrite, () => new Overwrite(null)),
];
