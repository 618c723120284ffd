import { decode } from "../codec/decode.js";
import { encode } from "../codec/encode.js";

/** A copy of a state that shares nothing with it, not even a date. One that cannot be stored is refused. */
export function ownCopy<T>(value: T): T;
export function ownCopy(value: unknown): unknown {
  return decode(encode(value, "The state"));
}
