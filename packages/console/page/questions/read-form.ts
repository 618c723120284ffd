import { validate } from "@cfworker/json-schema";
import type { Entries, Field, JsonSchema } from "./schema-fields.js";

const FORMATS: Record<string, string> = {
  email: "an email address, such as name@example.com",
  uri: "a full address, such as https://example.com",
  date: "a date, such as 2030-01-31",
  time: "a time, such as 09:30:00Z",
  "date-time": "a date and time, such as 2030-01-31T09:30:00Z",
  uuid: "a UUID",
  ipv4: "an IPv4 address",
  ipv6: "an IPv6 address",
};

/** How to mend a value that breaks each keyword, given the keyword's own value. */
const RULES: Record<string, (limit: unknown) => string> = {
  type: (type) => (type === "integer" ? "Enter a whole number." : `This must be of the type ${type}.`),
  format: (format) => `Enter ${FORMATS[`${format}`] ?? `a valid ${format}`}.`,
  pattern: (pattern) => `This must match the pattern ${pattern}`,
  minLength: (limit) => (limit === 1 ? "Fill this in." : `Enter at least ${limit} characters.`),
  maxLength: (limit) => `Enter at most ${limit} characters.`,
  minimum: (limit) => `Enter ${limit} or more.`,
  maximum: (limit) => `Enter ${limit} or less.`,
  exclusiveMinimum: (limit) => `Enter more than ${limit}.`,
  exclusiveMaximum: (limit) => `Enter less than ${limit}.`,
  multipleOf: (step) => `Enter a multiple of ${step}.`,
  minItems: (limit) => `Give at least ${limit}.`,
  maxItems: (limit) => `Give at most ${limit}.`,
  uniqueItems: () => "Give each only once.",
};

/** The first of a schema's own rules that `value` breaks. Its parts are fields of their own. */
function brokenRule(schema: JsonSchema, value: unknown): string | undefined {
  const breaks = (keyword: string) => {
    try {
      return !validate(value, { [keyword]: schema[keyword] }, "2020-12").valid;
    } catch {
      // A pattern that this browser cannot read. The agent has the last word anyway.
      return false;
    }
  };
  const broken = Object.entries(RULES).find(([keyword]) => keyword in schema && breaks(keyword));
  return broken?.[1](schema[broken[0]]);
}

/** Parses a number or JSON, and refuses an integer that reading would round. */
function parsed(kind: "number" | "json", text: string): unknown {
  const numerals = text.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/(?<![\d.])\d{16,}/g) ?? [];
  const rounded = numerals.find((digits) => Number(digits).toLocaleString("en", { useGrouping: false }) !== digits);
  if (rounded) throw new Error(`${rounded} is too large for a number, and would be rounded.`);
  if (kind === "number") {
    if (!/^\s*[+-]?[\d.]+(e[+-]?\d+)?\s*$/i.test(text) || !Number.isFinite(Number(text)))
      throw new Error("Enter a number.");
    return Number(text);
  }
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("This is not valid JSON.");
  }
}

/** What an empty field stands for. The agent gives a missing field its default, so an emptied one is sent as empty. */
function emptyValue(field: Field): unknown {
  const { kind, required, nullable, preset } = field;
  if (!required && preset === undefined) return undefined;
  if (kind === "list" || kind === "choices") return nullable && !Array.isArray(preset) ? null : [];
  if (nullable) return null;
  if (kind === "text" && preset !== undefined) return "";
  const advice = kind === "choice" ? "Choose one." : "Fill this in.";
  throw new Error(preset === undefined ? advice : `${advice} Its default is ${JSON.stringify(preset)}.`);
}

/** Reads a form's answer, and what is wrong with it by each field's path. */
export function readForm(root: Field, entries: Entries): { value: unknown; errors: Map<string, string> } {
  const errors = new Map<string, string>();
  const filled = (field: Field, path: string, own: string[]): unknown => {
    const [first = ""] = own;
    switch (field.kind) {
      case "group":
        return Object.fromEntries(field.fields.map(([name, part], index) => [name, read(part, `${path}.${index}`)]));
      case "list":
        return own.map((key) => read(field.item, `${path}.${key}`));
      case "choices":
        return own.map((index) => field.options[Number(index)]);
      case "choice":
        return field.options[Number(first)];
      default:
        return field.kind === "text" ? first : parsed(field.kind, first);
    }
  };
  const read = (field: Field, path: string): unknown => {
    const own = entries[path] ?? [];
    try {
      const value = own[0] ? filled(field, path, own) : emptyValue(field);
      const broken = value === undefined || value === null ? undefined : brokenRule(field.schema, value);
      if (broken) errors.set(path, broken);
      return value;
    } catch (error) {
      if (error instanceof Error) errors.set(path, error.message);
      return undefined;
    }
  };
  return { value: read(root, ""), errors };
}
