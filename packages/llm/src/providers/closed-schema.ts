// OpenAI's strict mode and Anthropic each take a part of JSON Schema, in which every object lists all its fields.
import { isJsonObject } from "@bradk/core/spi";
import type { Fields } from "../call/reply-layout.js";

/** What a provider takes, besides the keywords that give a value its shape. */
interface SchemaRules {
  bounds: string[];
  optionalFields: boolean;
}

/** Those of OpenAI's strict mode. */
export const OPENAI_RULES: SchemaRules = {
  bounds: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"],
  optionalFields: false,
};

/** Those of Anthropic's structured outputs. */
export const ANTHROPIC_RULES: SchemaRules = { bounds: [], optionalFields: true };

const KEPT = ["type", "enum", "const", "required", "title"];
const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/** These give a value its shape in a way that neither takes. */
const REFUSED = ["allOf", "if", "prefixItems", "patternProperties", "dependentSchemas", "minProperties"];

/**
 * The schema as the provider takes it, or undefined if that would shut out a kind of answer. A rule that the provider
 * cannot enforce moves to the description, where the model reads it. The answer is checked against the whole schema.
 */
export function closedSchema(root: Fields, rules: SchemaRules): Fields | undefined {
  let isPossible = true;
  const closeEach = (named: unknown) =>
    Object.fromEntries(Object.entries(Object(named)).map(([name, schema]) => [name, close(schema)]));

  function close(given: unknown): Fields {
    const schema = isJsonObject(given) ? given : {};
    const { $ref, $defs, properties, additionalProperties, items, oneOf, anyOf = oneOf, description, ...rest } = schema;
    // OpenAI refuses any keyword beside a reference.
    if ($ref) return { $ref };
    const types = [rest.type].flat();
    isPossible &&= canClose(schema, rules);
    const hasFormat = FORMATS.includes(String(rest.format));
    const isKept = (key: string) => KEPT.includes(key) || rules.bounds.includes(key) || (key === "format" && hasFormat);
    // zod spells a format out as a long pattern too, and bounds every integer.
    const said = Object.entries(rest).filter(
      ([key, value]) => !(key === "pattern" && hasFormat) && Math.abs(Number(value)) !== Number.MAX_SAFE_INTEGER,
    );
    const moved = said.filter(([key]) => !isKept(key)).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
    return {
      ...Object.fromEntries(said.filter(([key]) => isKept(key))),
      description: [description, moved.length > 0 && `(${moved.join(", ")})`].filter(Boolean).join(" ") || undefined,
      ...(types.includes("object") && { properties: closeEach(properties), additionalProperties: false }),
      ...(types.includes("array") && { items: close(items) }),
      ...(Array.isArray(anyOf) && { anyOf: anyOf.map(close) }),
      ...($defs !== undefined && { $defs: closeEach($defs) }),
    };
  }

  const closed = close(root);
  return isPossible ? closed : undefined;
}

function canClose(schema: Fields, { optionalFields }: SchemaRules): boolean {
  const { type, properties, required, additionalProperties = false, oneOf, anyOf = oneOf } = schema;
  if (REFUSED.some((keyword) => keyword in schema)) return false;
  if (anyOf) return type === undefined && properties === undefined;
  if (![type].flat().includes("object")) return type !== undefined;
  if (!isJsonObject(properties) || additionalProperties !== false) return false;
  const needed: string[] = Array.isArray(required) ? required : [];
  const names = Object.keys(properties);
  return (
    needed.every((name) => names.includes(name)) && (optionalFields || names.every((name) => needed.includes(name)))
  );
}
