// Providers each refuse some of JSON Schema: OpenAI an array with no `items`, Anthropic a union at the top, Google
// `$ref`, `const`, lists of types and every keyword it does not know. So a tool's schema is cut down to what all of them
// take. It only ever gets looser. What is cut goes in the description, and the server still checks the arguments.
import { isJsonObject } from "../json.js";

type Schema = Record<string, unknown>;

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const BOUNDS: Record<string, string[]> = {
  string: ["minLength", "maxLength"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
  array: ["minItems", "maxItems"],
};
const DESCRIBED_KEYWORDS = [
  "default",
  "format",
  "pattern",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "multipleOf",
  "uniqueItems",
];
const MAX_DEPTH = 24;
/** Inlining can make a small schema huge. */
const MAX_NODES = 2000;

const schemaOf = (value: unknown): Schema => (isJsonObject(value) ? value : {});
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const typeOf = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const valuesOf = (schema: Schema) => ("const" in schema ? [schema.const] : listOf(schema.enum));

function merge(base: Schema, over: Schema): Schema {
  const merged = { ...base, ...over };
  if (base.properties && over.properties)
    merged.properties = { ...schemaOf(base.properties), ...schemaOf(over.properties) };
  if (base.required && over.required) merged.required = [...listOf(base.required), ...listOf(over.required)];
  return merged;
}

function typesOf(schema: Schema): string[] {
  const declared = [schema.type].flat().filter((type): type is string => TYPES.some((known) => known === type));
  const implied = schema.properties
    ? ["object"]
    : schema.items || schema.prefixItems
      ? ["array"]
      : valuesOf(schema).map(typeOf);
  const types = declared.length > 0 ? declared : implied;
  return [...new Set(schema.nullable === true && types.length > 0 ? [...types, "null"] : types)];
}

function described(shape: Schema, ...notes: unknown[]): Schema {
  const description = notes.filter((note) => typeof note === "string" && note).join(" ");
  return description ? { ...shape, description } : shape;
}

class SchemaSimplifier {
  #nodes = 0;

  constructor(private readonly root: Schema) {}

  /** Inlines `$ref` and `allOf`. `path` gains the references that were followed. */
  #flatten(raw: unknown, path: string[], depth: number): Schema {
    if (depth > MAX_DEPTH || ++this.#nodes > MAX_NODES) return {};
    const { $ref, allOf, ...own } = schemaOf(raw);
    const bases = listOf(allOf).map((base) => this.#flatten(base, path, depth + 1));
    if (typeof $ref === "string") {
      const target = this.#resolve($ref);
      if (path.includes($ref))
        bases.push({ type: target.type, description: `Shaped like the enclosing ${$ref.split("/").at(-1)}.` });
      else {
        path.push($ref);
        bases.push(this.#flatten(target, path, depth + 1));
      }
    }
    return [...bases, own].reduce(merge);
  }

  /** Only references into the schema itself are followed; nothing is fetched. */
  #resolve(ref: string): Schema {
    if (ref !== "#" && !ref.startsWith("#/")) return {};
    let node: unknown = this.root;
    for (const key of ref.split("/").slice(1)) {
      node = Reflect.get(Object(node), key.replaceAll("~1", "/").replaceAll("~0", "~"));
    }
    return schemaOf(node);
  }

  simplify(raw: unknown, outer: string[], depth: number): Schema {
    const path = [...outer];
    const { anyOf, oneOf, description, ...schema } = this.#flatten(raw, path, depth);
    const notes = DESCRIBED_KEYWORDS.filter((key) => schema[key] != null).map(
      (key) => `(${key}: ${JSON.stringify(schema[key])})`,
    );
    const inner = (child: unknown) => this.simplify(child, path, depth + 1);
    const shared = Object.fromEntries(Object.entries(schema).filter(([key]) => !DESCRIBED_KEYWORDS.includes(key)));
    const union = listOf(anyOf ?? oneOf);
    const forms =
      union.length > 0
        ? union.map((branch) => inner({ allOf: [shared, branch] }))
        : typesOf(schema).map((type) => this.#ofType(type, schema, inner));
    const [only] = forms;
    if (!only) return described({}, description || "Any JSON value.", ...notes);
    return forms.length > 1
      ? described({ anyOf: forms }, description, ...notes)
      : described(only, description, only.description, ...notes);
  }

  #ofType(type: string, schema: Schema, inner: (child: unknown) => Schema): Schema {
    const bounds = (BOUNDS[type] ?? []).filter((key) => typeof schema[key] === "number");
    const shape: Schema = { type, ...Object.fromEntries(bounds.map((key) => [key, schema[key]])) };
    if (type === "array") {
      const tuple = listOf(schema.prefixItems ?? schema.items);
      const rest = isJsonObject(schema.items) ? [schema.items] : [];
      if (tuple.length === 0) return { ...shape, items: inner(schema.items) };
      return described({ ...shape, items: inner({}) }, `In order: ${JSON.stringify([...tuple, ...rest].map(inner))}.`);
    }
    if (type === "object") {
      const fields = Object.entries(schemaOf(schema.properties)).filter(([, field]) => field !== false);
      const required = [...new Set(listOf(schema.required))].filter((name) => fields.some(([field]) => field === name));
      if (fields.length > 0) shape.properties = Object.fromEntries(fields.map(([name, field]) => [name, inner(field)]));
      if (required.length > 0) shape.required = required;
      const others = schemaOf(schema.additionalProperties);
      return described(
        shape,
        Object.keys(others).length > 0 && `Any further key holds: ${JSON.stringify(inner(others))}.`,
      );
    }
    const values = valuesOf(schema).filter((value) => typeOf(value) === (type === "integer" ? "number" : type));
    if (values.length === 0 || type === "null") return shape;
    // Google takes an enum only of strings that are not empty.
    if (type === "string" && !values.includes("")) return { ...shape, enum: values };
    return described(shape, `One of: ${values.map((value) => JSON.stringify(value)).join(", ")}.`);
  }
}

/** A tool's input schema in the part of JSON Schema that every provider takes. */
export function portableSchema(schema: unknown): Schema {
  const root = schemaOf(schema);
  const top = { ...root, type: "object", nullable: false };
  const { anyOf, description: _, ...shape } = new SchemaSimplifier(root).simplify(top, ["#"], 0);
  if (!anyOf) return { properties: {}, ...shape, type: "object" };
  // The top must be one plain object, so a union there becomes an object with the fields of every branch.
  const branches = listOf(anyOf).map(schemaOf);
  const fields = new Map<string, Map<string, unknown>>();
  for (const [name, field] of branches.flatMap((branch) => Object.entries(schemaOf(branch.properties)))) {
    fields.set(name, (fields.get(name) ?? new Map()).set(JSON.stringify(field), field));
  }
  const properties = [...fields].map(([name, forms]) => [
    name,
    forms.size > 1 ? { anyOf: [...forms.values()] } : [...forms.values()][0],
  ]);
  const required = [...fields.keys()].filter((name) =>
    branches.every((branch) => listOf(branch.required).includes(name)),
  );
  return { type: "object", properties: Object.fromEntries(properties), ...(required.length > 0 && { required }) };
}
