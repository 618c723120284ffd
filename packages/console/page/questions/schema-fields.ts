import { fieldsOf, json } from "../format.js";

export type JsonSchema = Record<string, unknown>;

/** One part of a form. A schema that no control fits is typed as JSON. */
export type Field = {
  label: string;
  description: string;
  required: boolean;
  nullable: boolean;
  /** The schema's default. */
  preset: unknown;
  schema: JsonSchema;
} & (
  | { kind: "text" | "number" | "json" }
  | { kind: "choice" | "choices"; options: unknown[] }
  | { kind: "list"; item: Field }
  | { kind: "group"; fields: [name: string, field: Field][] }
);

/**
 * What a form holds, by each field's path: a text, the positions of the chosen options, the keys of a list's items, or
 * for a group anything at all if it is to be sent.
 */
export type Entries = Record<string, string[] | undefined>;

/** A schema that refers to itself has no end, so deeper parts are typed as JSON. */
const MAX_DEPTH = 5;

const textIn = (value: unknown) => (typeof value === "string" ? value : "");

function resolved(schema: JsonSchema, root: JsonSchema): JsonSchema {
  const { $ref, ...own } = schema;
  if (typeof $ref !== "string" || !$ref.startsWith("#")) return schema;
  const steps = $ref.split("/").slice(1);
  return { ...steps.reduce((found, step) => fieldsOf(found[step]), root), ...own };
}

/** Takes `null` out of a schema, in each of the ways that it can be written. */
function withoutNull(given: JsonSchema, root: JsonSchema): { schema: JsonSchema; nullable: boolean } {
  const schema = resolved(given, root);
  const { anyOf, oneOf, ...rest } = schema;
  const variants = [anyOf ?? oneOf ?? []].flat().map((variant) => resolved(fieldsOf(variant), root));
  const others = variants.filter((variant) => variant.type !== "null" && variant.const !== null);
  if (others.length < variants.length) {
    return { schema: others.length === 1 ? { ...others[0], ...rest } : { ...rest, anyOf: others }, nullable: true };
  }
  const types = [schema.type].flat().filter((type) => type !== "null");
  const nullable = [schema.type].flat().includes("null") || (Array.isArray(schema.enum) && schema.enum.includes(null));
  return { schema: nullable && types.length === 1 ? { ...schema, type: types[0] } : schema, nullable };
}

function optionsOf(schema: JsonSchema): unknown[] {
  if (Array.isArray(schema.enum)) return schema.enum.filter((option) => option !== null);
  const variants = [schema.anyOf ?? schema.oneOf ?? schema].flat().map(fieldsOf);
  if (variants.every((variant) => "const" in variant)) return variants.map((variant) => variant.const);
  return schema.type === "boolean" ? [true, false] : [];
}

/** The field for a schema, with those of its parts. */
export function fieldOf(name: string, given: JsonSchema, required = true, root = given, depth = 0): Field {
  const { schema, nullable } = withoutNull(given, root);
  const label = textIn(schema.title) || name;
  const common = { label, description: textIn(schema.description), required, nullable, preset: schema.default, schema };
  const options = optionsOf(schema);
  if (options.length > 0) return { ...common, kind: "choice", options };
  if (schema.type === "string") return { ...common, kind: "text" };
  if (schema.type === "number" || schema.type === "integer") return { ...common, kind: "number" };
  if (depth < MAX_DEPTH && schema.type === "array" && !schema.prefixItems && !Array.isArray(schema.items)) {
    const item = fieldOf(label, fieldsOf(schema.items), true, root, depth + 1);
    const isSet = item.kind === "choice" && item.schema.type !== "boolean";
    return isSet ? { ...common, kind: "choices", options: item.options } : { ...common, kind: "list", item };
  }
  const needed = [schema.required].flat();
  const properties = depth < MAX_DEPTH ? Object.entries(fieldsOf(schema.properties)) : [];
  const fields = properties.map(([key, property]): [string, Field] => [
    key,
    fieldOf(key, fieldsOf(property), needed.includes(key), root, depth + 1),
  ]);
  return fields.length > 0 ? { ...common, kind: "group", fields } : { ...common, kind: "json" };
}

/** Whether a person may leave the field out. */
export const isOptional = ({ required, nullable, preset }: Field) => nullable || (!required && preset === undefined);

/** The entries that show `given`, or else the field's default. */
export function entriesOf(field: Field, path: string, given?: unknown): Entries {
  const value = given === undefined ? field.preset : given;
  const isSet = value !== undefined && value !== null;
  const merged = (own: string[], parts: Entries[]): Entries => Object.assign({ [path]: own }, ...parts);
  switch (field.kind) {
    case "group": {
      const known = new Map(Object.entries(fieldsOf(value)));
      const parts = field.fields.map(([name, part], index) => entriesOf(part, `${path}.${index}`, known.get(name)));
      return merged(isSet || !isOptional(field) ? ["on"] : [], parts);
    }
    case "list": {
      const items = Array.isArray(value) ? value : [];
      const parts = items.map((item, index) => entriesOf(field.item, `${path}.${index}`, item));
      return merged(Object.keys(items), parts);
    }
    case "choice":
    case "choices": {
      const chosen = (field.kind === "choices" && Array.isArray(value) ? value : [value]).map(json);
      return { [path]: field.options.flatMap((option, index) => (chosen.includes(json(option)) ? `${index}` : [])) };
    }
    default:
      return { [path]: [!isSet ? "" : field.kind === "json" ? JSON.stringify(value, null, 2) : String(value)] };
  }
}
