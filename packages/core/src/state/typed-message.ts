import { largeIntegerText, quoteLargeIntegers } from "../data/large-integers.js";
import { isJsonObject, jsonIn } from "../json.js";
import { type Part, textOf } from "../parts.js";
import type { TypedValue } from "./typed-value.js";

/** The value that a message or an answer carries: its one data part, or else its text, which may be JSON. */
export function valueIn<Value>(
  parts: readonly Part[],
  typed: TypedValue<Value>,
): ReturnType<TypedValue<Value>["check"]> {
  const data = parts.flatMap((part) => (part.kind === "data" ? [part.data] : []));
  if (data.length > 1) return { problem: `it has ${data.length} data parts, and must have one` };
  if (data.length === 1) return typed.check(data[0]);

  const text = textOf(parts);
  const asText = typed.check(text);
  if ("value" in asText) return asText;
  const json = jsonIn(quoteLargeIntegers(text));
  if (json !== undefined) {
    const read = typed.check(json);
    return "value" in read ? read : { problem: largeIntegerText(text)?.replace(/\.$/, "") ?? read.problem };
  }
  const { type, properties } = typed.json;
  if (type === "string") return asText;
  const fields = isJsonObject(properties) ? `, with the fields ${Object.keys(properties).join(", ")}` : "";
  return { problem: `it must be a data part or JSON text${fields}` };
}
