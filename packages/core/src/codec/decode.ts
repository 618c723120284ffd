import { BradkError } from "../errors.js";
import { messageFrom } from "../langgraph/message-contents.js";
import { encode, TAG } from "./encode.js";
import { errorFrom } from "./error-contents.js";
import { type Fields, KINDS } from "./kinds.js";

const READERS = new Map<unknown, (contents: never) => unknown>([
  ["undefined", () => undefined],
  ["number", Number],
  ["bigint", BigInt],
  ["entries", Object.fromEntries],
  ["bare", (fields: Fields) => Object.setPrototypeOf(fields, null)],
  [
    "array",
    ({ length, fields }: { length: number; fields: Fields }) =>
      Object.defineProperties(new Array(length), Object.getOwnPropertyDescriptors(fields)),
  ],
  ["message", messageFrom],
  ["error", errorFrom],
  ...KINDS.map(({ name, read }) => [name, read] as const),
]);

/** The value that `encode` was given. */
export function decode(json: unknown): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(decode);
  // Any other JSON is an object.
  const fields = json as Fields;
  if (Object.hasOwn(fields, TAG)) {
    const read = READERS.get(fields[TAG]);
    // Each tag's contents are what `encode` wrote for it.
    if (read) return read(decode(fields.v) as never);
    const fix = "A later release of bradk may have written it.";
    throw new BradkError("store_incompatible", `A stored value is of the unknown kind ${fields[TAG]}. ${fix}`);
  }
  const decoded: Fields = {};
  for (const key of Object.keys(fields)) decoded[key] = decode(fields[key]);
  return decoded;
}

/** A copy of a state that shares nothing with it, not even a date. One that cannot be stored is refused. */
export function copyState<T>(state: T): T {
  return decode(encode(state, "The state")) as T; // an equal value
}
