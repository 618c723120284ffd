// How a model is asked for a value, and how the value is read from what it wrote.
import { largeIntegerText, quoteLargeIntegers, roundedText } from "../data/large-integers.js";
import { isJsonObject, jsonIn } from "../json.js";

type Schema = Record<string, unknown>;

/** A value that fits, or what is wrong with it. */
export type Checked<Value> = { value: Value } | { problem: string };

/** A schema as a model is given it, and the way back from the model's text. */
export interface AnswerForm<Value = unknown> {
  /** Always that of an object. */
  schema: Schema;
  read(text: string): Promise<Checked<Value>>;
}

const NOT_AT_THE_TOP = ["anyOf", "oneOf", "allOf", "not", "enum"];
const FENCE = /^```(json)?|```$/gi;

/** Providers take only a plain object's schema, so any other value is asked for as `{ value }`. */
export function answerForm<Value>(
  { $schema: _dialect, ...json }: Schema,
  check: (value: unknown) => Checked<Value> | Promise<Checked<Value>>,
): AnswerForm<Value> {
  const isWrapped = json.type !== "object" || NOT_AT_THE_TOP.some((keyword) => keyword in json);
  const read = async (written: string): Promise<Checked<Value>> => {
    const text = written.trim().replace(FENCE, "").trim();
    const given = jsonIn(quoteLargeIntegers(text));
    // A LangChain model's arguments have been through a parser already.
    const rounded = roundedText(given);
    if (rounded) return { problem: rounded };
    if (!isWrapped && isOtherObject(given, json)) return { problem: "it has none of the schema's fields" };
    // As text, a model writes the value with its wrapper or without, and a string with its quotes or without.
    const readings = [
      ...(isWrapped && isJsonObject(given) && Object.keys(given).join() === "value" ? [given.value] : []),
      ...(given === undefined ? [] : [given]),
      ...(isWrapped && !text.startsWith("{") ? [written.trim()] : []),
    ];
    let problem: string | undefined;
    for (const reading of readings) {
      const checked = await check(reading);
      if ("value" in checked) return checked;
      problem ??= checked.problem;
    }
    return { problem: largeIntegerText(text) ?? problem ?? "it is not one JSON object, with nothing around it" };
  };
  return { schema: isWrapped ? wrap(json) : json, read };
}

/** Such as a tool call that was written as text. zod would drop its fields, and what is left may fit. */
function isOtherObject(given: unknown, { properties, additionalProperties, patternProperties }: Schema): boolean {
  if (!isJsonObject(given) || additionalProperties !== false || patternProperties) return false;
  const keys = Object.keys(given);
  return keys.length > 0 && !keys.some((key) => Object.hasOwn(Object(properties), key));
}

function wrap({ $id: _id, ...json }: Schema): Schema {
  const moved = (key: string, item: unknown) =>
    key === "$ref" && typeof item === "string" ? item.replace(/^#(?!\/\$defs\/)/, "#/properties/value") : item;
  const { $defs, ...value }: Schema = JSON.parse(JSON.stringify(json), moved);
  return { type: "object", properties: { value }, required: ["value"], ...($defs !== undefined && { $defs }) };
}
