import { isJsonObject } from "../json.js";
import { misfitOf } from "../questions/reply.js";

/** An integer that a number cannot hold has become the string of its digits by now. */
const LARGE_INTEGER = { type: "string", pattern: "^-?\\d{16,}$" };

function asChecked(key: string, rule: unknown): unknown {
  // In JSON Schema a format is a note, and servers do write times with no zone.
  if (key === "format" && typeof rule === "string") return undefined;
  const isNumeric = isJsonObject(rule) && [rule.type].flat().some((type) => type === "integer" || type === "number");
  return isNumeric ? { anyOf: [LARGE_INTEGER, rule] } : rule;
}

/** Where and why a tool's structured result does not fit its `outputSchema`, in words that follow "does not fit". */
export function outputMisfit(schema: Record<string, unknown>, value: unknown): string | undefined {
  return misfitOf(JSON.parse(JSON.stringify(schema), asChecked), value);
}
