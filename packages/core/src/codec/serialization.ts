import { BradkError, messageOf } from "../errors.js";
import { decode } from "./decode.js";
import { encode } from "./encode.js";
import { readFormat1 } from "./format-1.js";
import type { Packer } from "./packer.js";

const FAILED = "failed ";

/** A value as it is stored. Format 1 has the key `value` instead of `data`. */
type Stored = { data?: unknown; value?: unknown };

/** A value as JSON. One that would not come back the same is refused, in a sentence that starts with `subject`. */
export function toStored(value: unknown, subject = "A state or a step's result", path?: string[]): Stored {
  return { data: encode(value, subject, path) };
}

/** The value that `toStored` was given, in this release or an earlier one. */
export async function fromStored<T>(json: unknown): Promise<T> {
  const stored: Stored = Object(json);
  // The caller knows what it stored.
  return ("data" in stored ? decode(stored.data) : await readFormat1(stored.value)) as T;
}

/** A copy, so that the value is stored as it is now. One that cannot be stored is left for that write to refuse. */
export function copyOf(value: unknown): unknown {
  try {
    return decode(encode(value, ""));
  } catch {
    return value;
  }
}

/** As `toStored`, as text. */
export function serialize(value: unknown, subject?: string): string {
  return JSON.stringify(toStored(value, subject));
}

/** The value that `serialize` was given. Of format 1 it reads only what was stored as plain JSON. */
export function deserialize(text: string): unknown {
  const stored: Stored = JSON.parse(text);
  return "data" in stored ? decode(stored.data) : stored.value;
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
export async function readRecord<T>(record: string, packer: Pick<Packer, "unpack">): Promise<T> {
  if (!record.startsWith(FAILED)) return fromStored((await packer.unpack(record)).json);
  const { name, message, code, ...stored } = JSON.parse(record.slice(FAILED.length));
  if ("data" in stored) throw decode(stored.data);
  throw code ? new BradkError(code, message) : Object.assign(new Error(message), { name });
}
