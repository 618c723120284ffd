import { fieldsOf } from "../format.js";

/** One control of a form. A schema that no control fits is typed as JSON. */
export interface Field {
  name: string;
  label: string;
  description: string;
  required: boolean;
  kind: "text" | "number" | "choice" | "choices" | "json";
  options: unknown[];
  initial: unknown;
  /** The schema's default. */
  preset: unknown;
  /** For the browser's own checks. The agent has the last word. */
  limits: { min?: number; max?: number; step?: number | "any"; minLength?: number; maxLength?: number };
}

const numberIn = (value: unknown) => (typeof value === "number" ? value : undefined);
const textIn = (value: unknown) => (typeof value === "string" ? value : "");

function optionsOf(schema: Record<string, unknown>): unknown[] {
  if (Array.isArray(schema.enum)) return schema.enum;
  if (schema.type === "boolean") return [true, false];
  const variants = [schema.anyOf ?? schema.oneOf ?? schema].flat().map(fieldsOf);
  return variants.every((variant) => "const" in variant) ? variants.map((variant) => variant.const) : [];
}

function fieldOf(name: string, schema: Record<string, unknown>, required: boolean, earlier: unknown): Field {
  const { type } = schema;
  const options = optionsOf(type === "array" ? fieldsOf(schema.items) : schema);
  const plain = type === "string" ? "text" : type === "number" || type === "integer" ? "number" : "json";
  return {
    name,
    label: textIn(schema.title) || name,
    description: textIn(schema.description),
    required,
    kind: options.length === 0 ? plain : type === "array" ? "choices" : "choice",
    options,
    initial: earlier ?? schema.default,
    preset: schema.default,
    limits: {
      min: numberIn(schema.minimum),
      max: numberIn(schema.maximum),
      step: type === "integer" ? 1 : type === "number" ? "any" : undefined,
      minLength: numberIn(schema.minLength),
      maxLength: numberIn(schema.maxLength),
    },
  };
}

/** Refuses an integer that reading has rounded. */
function exact(label: string, entry: string, value: unknown): unknown {
  const numerals = entry.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/(?<![\d.])\d{16,}/g) ?? [];
  const rounded = numerals.find((digits) => Number(digits).toLocaleString("en", { useGrouping: false }) !== digits);
  if (rounded) throw new Error(`${label}: ${rounded} is too large for a number, and would be rounded.`);
  return value;
}

function parsed(label: string, entry: string): unknown {
  try {
    return JSON.parse(entry);
  } catch {
    throw new Error(`${label} is not valid JSON.`);
  }
}

/**
 * The value of a field's entries in a form, or undefined if it was left empty. The agent gives a missing field its
 * default, so a field that was emptied of one is sent as empty.
 */
function answerOf({ kind, options, label, required, preset }: Field, entries: string[]): unknown {
  const hasDefault = preset !== undefined;
  if (kind === "choices") {
    return required || hasDefault || entries.length > 0 ? entries.map((at) => options[Number(at)]) : undefined;
  }
  const [entry] = entries;
  if (!entry) return hasDefault ? emptied(label, kind, preset) : undefined;
  if (kind === "text") return entry;
  if (kind === "choice") return options[Number(entry)];
  return exact(label, entry, kind === "number" ? Number(entry) : parsed(label, entry));
}

function emptied(label: string, kind: Field["kind"], preset: unknown): unknown {
  if (preset === null || kind === "choice") return preset;
  if (typeof preset === "string") return "";
  if (Array.isArray(preset)) return [];
  throw new Error(`${label} needs a value. Its default is ${JSON.stringify(preset)}.`);
}

/** The fields for a JSON Schema, and how to read the answer from a form whose controls are named by their positions. */
export function formFor(
  schema: Record<string, unknown>,
  earlier: unknown,
): { fields: Field[]; read(data: FormData): unknown } {
  const properties = Object.entries(fieldsOf(schema.properties));
  const required = Array.isArray(schema.required) ? schema.required : [];
  const given = new Map(Object.entries(fieldsOf(earlier)));
  const fields =
    properties.length > 0
      ? properties.map(([name, property]) =>
          fieldOf(name, fieldsOf(property), required.includes(name), given.get(name)),
        )
      : [fieldOf("Answer", schema, true, earlier)];
  return {
    fields,
    read(data) {
      const values = fields.map(
        (field, index) => [field.name, answerOf(field, data.getAll(`${index}`).map(String))] as const,
      );
      return properties.length > 0 ? Object.fromEntries(values) : values[0]?.[1];
    },
  };
}
