import { decode } from "./decode.js";
import { encode } from "./encode.js";
import { readFormat1 } from "./format-1.js";
import { BradkError, messageOf } from "../errors.js";

/** Format 1 has the key `value` instead. */
const FORMAT_2 = '{"data":';
const FAILED = "failed ";

/** As `serialize`, for code that cannot wait. */
export function serializeSync(value: unknown, subject = "A state or a step's result"): string {
  return JSON.stringify({ data: encode(value, subject) });
}

/** The value that `serializeSync` was given, or one that format 1 stored as plain JSON. */
export function deserializeSync(text: string): unknown {
  const { data, value } = JSON.parse(text);
  return text.startsWith(FORMAT_2) ? decode(data) : value;
}

/** A value as text. One that would not come back the same is refused, in a sentence that starts with `subject`. */
export async function serialize(value: unknown, subject?: string): Promise<string> {
  return serializeSync(value, subject);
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
    return FAILED + serializeSync(thrown);
  } catch {
    // Only what is no error can be refused, and that must not hide the failure itself.
    return FAILED + serializeSync(new Error(messageOf(thrown)));
  }
}

/** Throws what a step threw, if `record` is of a failure. */
export function throwIfFailure(record: string | undefined): void {
  if (!record?.startsWith(FAILED)) return;
  const text = record.slice(FAILED.length);
  if (text.startsWith(FORMAT_2)) throw deserializeSync(text);
  const { name, message, code } = JSON.parse(text);
  throw code ? new BradkError(code, message) : Object.assign(new Error(message), { name });
}
