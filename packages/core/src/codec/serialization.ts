import { BradkError, messageOf } from "../errors.js";
import { decode } from "./decode.js";
import { encode } from "./encode.js";
import { readFormat1 } from "./format-1.js";

/** Format 1 has the key `value` instead. */
const FORMAT_2 = '{"data":';
const FAILED = "failed ";

/** A value as text. One that would not come back the same is refused, in a sentence that starts with `subject`. */
export function serialize(value: unknown, subject = "A state or a step's result", path?: string[]): string {
  return JSON.stringify({ data: encode(value, subject, path) });
}

/** As `deserialize`, for code that cannot wait. Of format 1 it reads only what was stored as plain JSON. */
export function deserializeSync(text: string): unknown {
  const { data, value } = JSON.parse(text);
  return text.startsWith(FORMAT_2) ? decode(data) : value;
}

/** The value that `serialize` was given, in this release or an earlier one. */
export async function deserialize<T>(text: string): Promise<T> {
  const value = deserializeSync(text);
  // The caller knows what it stored.
  return (text.startsWith(FORMAT_2) ? value : await readFormat1(value)) as T;
}

/** The journal's record of what a step threw. */
export function serializeFailure(thrown: unknown): string {
  try {
    return FAILED + serialize(thrown);
  } catch {
    // A thrown value that is not an Error may be refused, which must not hide the failure itself.
    return FAILED + serialize(new Error(messageOf(thrown)));
  }
}

/** Returns the result that a step recorded, or throws what it threw. */
export async function readRecord<T>(record: string): Promise<T> {
  if (!record.startsWith(FAILED)) return deserialize(record);
  const text = record.slice(FAILED.length);
  if (text.startsWith(FORMAT_2)) throw deserializeSync(text);
  const { name, message, code } = JSON.parse(text);
  throw code ? new BradkError(code, message) : Object.assign(new Error(message), { name });
}
