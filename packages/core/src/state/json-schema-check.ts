// Checking values against a JSON Schema that a user wrote, and checking that schema itself.
import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { z } from "zod";
import { isJsonObject } from "../json.js";
import { plainWords } from "../settings/parse-settings.js";

/** A field that is wrong, and why. */
export interface Issue {
  path: PropertyKey[];
  message: string;
}

const typeName = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);
const isPattern = (source: string) => {
  try {
    return Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
};
const NUMBERS = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems multipleOf";

const keysOf = (pointer: string) =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

/** What a `$ref` into `root` points at. */
export const resolveRef = (root: object, ref: string): unknown =>
  keysOf(ref).reduce<unknown>((at, key) => Reflect.get(Object(at), key), root);

/** Whether checking a value against what `ref` points at would check that same value against it again, without end. */
function isCircular(root: object, ref: string): boolean {
  const appliedBy = (schema: unknown): unknown[] => {
    if (!isJsonObject(schema)) return [];
    const inPlace = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"].flatMap(
      (keyword) => schema[keyword] ?? [],
    );
    return typeof schema.$ref === "string" ? [resolveRef(root, schema.$ref), ...inPlace] : inPlace;
  };
  const target = resolveRef(root, ref);
  const reached = new Set(appliedBy(target));
  for (const schema of reached) for (const next of appliedBy(schema)) reached.add(next);
  return reached.has(target);
}

/** The keywords whose misuse a validator would pass over, or meet only with some caller's value. */
function keywordsFor(root: object): z.ZodType {
  const inner = z.lazy(() => z.preprocess((value) => (typeof value === "boolean" ? {} : value), keywords));
  const [named, listed] = [z.record(z.string(), inner), z.array(inner)];
  const keywords: z.ZodType = z
    .looseObject({
      ...Object.fromEntries(NUMBERS.split(" ").map((keyword) => [keyword, z.number()])),
      ...{ properties: named, $defs: named, definitions: named, items: inner, additionalProperties: inner, not: inner },
      ...{ anyOf: listed, oneOf: listed, allOf: listed, prefixItems: listed },
      type: z.preprocess((type) => [type].flat(), z.array(typeName)),
      required: z.array(z.string()),
      enum: z.array(z.unknown()),
      pattern: z.string().refine(isPattern, "is not a regular expression"),
      $ref: z
        .string()
        .refine((ref) => /^#(\/|$)/.test(ref) && resolveRef(root, ref) !== undefined, "must point into this schema")
        .refine((ref) => !isCircular(root, ref), "leads back to itself with no field or item in between"),
    })
    .partial();
  return keywords;
}

/** The mistakes in a JSON Schema. */
export function mistakesIn(schema: object): Issue[] {
  const issues = keywordsFor(schema).safeParse(schema, { error: plainWords }).error?.issues ?? [];
  return issues.map(({ path, message }) => ({ path: path.at(-2) === "type" ? path.slice(0, -1) : path, message }));
}

/** These only say that something inside them is wrong, which is then said too. */
const CONTAINERS = /^(\$ref|allOf|if|items|prefixItems|(pattern|additional|unevaluated)?properties)$/i;
const CHOICES = /\/(any|one)Of\/\d+(\/|$)/;

function issueOf({ instanceLocation, keyword, error }: OutputUnit): Issue {
  const path = keysOf(decodeURI(instanceLocation));
  const missing = keyword === "required" && /"(.*)"/s.exec(error)?.[1];
  if (missing) return { path: [...path, missing], message: "is missing" };
  return { path, message: keyword === "false" ? "there is no such field" : error.replace(/\.$/, "") };
}

/** The validator asks whether a key is `in` a value, and every object has a "constructor". */
const withoutPrototypes = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value ?? null), (_key, item) =>
    isJsonObject(item) ? Object.setPrototypeOf(item, null) : item,
  );

/** Returns the check of a value, which gives one issue for each field that is wrong. */
export function checkerFor(schema: object): (value: unknown) => Issue[] {
  const validator = new Validator(structuredClone(schema), "2020-12", false);
  return (value) => {
    const { valid, errors } = validator.validate(withoutPrototypes(value));
    if (valid) return [];
    const causes = errors.filter((error) => !CONTAINERS.test(error.keyword) && !CHOICES.test(error.keywordLocation));
    // A field that is wrong is also reported as one too many.
    const wrong = new Set(errors.flatMap((error) => (error.keyword === "false" ? [] : error.instanceLocation)));
    const issues = causes.filter((error) => error.keyword !== "false" || !wrong.has(error.instanceLocation));
    return (issues.length > 0 ? issues : errors).map(issueOf);
  };
}
