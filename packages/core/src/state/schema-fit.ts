// Whether every value of one JSON Schema fits another. Only the keywords that describe a value's shape are compared.
import { isDeepStrictEqual } from "node:util";
import { isJsonObject } from "../json.js";
import { resolveRef } from "./json-schema-check.js";
import type { JsonSchema } from "./typed-value.js";

/** Another agent's schema may be made to be slow to compare. */
const MAX_COMPARISONS = 20_000;
const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];

const schemaOf = (value: unknown): JsonSchema => (isJsonObject(value) ? value : {});
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const valuesOf = (schema: JsonSchema) => ("const" in schema ? [schema.const] : schema.enum && listOf(schema.enum));

function typeOf(value: unknown): string {
  if (value === null || Array.isArray(value)) return value ? "array" : "null";
  return Number.isInteger(value) ? "integer" : typeof value;
}

/** A schema's alternatives, each with at most one type. */
function branchesOf(given: unknown, root: JsonSchema, depth = 0): JsonSchema[] {
  const schema = schemaOf(given);
  const choices = typeof schema.$ref === "string" ? [resolveRef(root, schema.$ref)] : (schema.anyOf ?? schema.oneOf);
  if (choices && depth < 4) return listOf(choices).flatMap((choice) => branchesOf(choice, root, depth + 1));
  const types = schema.type ?? (valuesOf(schema) && [...new Set(listOf(valuesOf(schema)).map(typeOf))]);
  if (!types || typeof types === "string") return [types === schema.type ? schema : { ...schema, type: types }];
  return listOf(types).map((type) => ({ ...schema, type }));
}

const takesType = (taker: JsonSchema, { type }: JsonSchema) =>
  taker.type === undefined || taker.type === type || (taker.type === "number" && type === "integer");

function valueMisfits(given: JsonSchema, taken: JsonSchema): string[] {
  const [values, allowed] = [valuesOf(given), valuesOf(taken)];
  if (allowed && !values) return [`must be one of ${JSON.stringify(allowed)}`];
  const isRefused = (value: unknown) => allowed && !listOf(allowed).some((other) => isDeepStrictEqual(value, other));
  if (values)
    return listOf(values).flatMap((value) =>
      isRefused(value) ? `may be ${JSON.stringify(value)}, which is not taken` : [],
    );
  const bound = (keyword: string) =>
    Number(given[keyword] ?? given[keyword.replace("exclusiveM", "m")] ?? given[keyword.replace(/^m/, "exclusiveM")]);
  const lacks = (keyword: string) => {
    if (LOWER_BOUNDS.includes(keyword)) return !(bound(keyword) >= Number(taken[keyword]));
    if (UPPER_BOUNDS.includes(keyword)) return !(bound(keyword) <= Number(taken[keyword]));
    return keyword === "format" && given.format !== taken.format;
  };
  // zod bounds every integer by what a number can hold.
  const rules = Object.keys(taken).filter((keyword) => Math.abs(Number(taken[keyword])) !== Number.MAX_SAFE_INTEGER);
  return rules.filter(lacks).map((keyword) => `may break the rule ${keyword}: ${JSON.stringify(taken[keyword])}`);
}

/**
 * How a value of `giver` may fail to fit `taker`, by field. With `isExact`, a field that the taker does not know counts
 * too, since it would be dropped.
 */
export function schemaMisfits(giver: JsonSchema, taker: JsonSchema, isExact = false): string[] {
  const open: [unknown, unknown][] = [];
  let comparisons = 0;

  function fieldMisfits(given: JsonSchema, taken: JsonSchema, path: string): string[] {
    const [has, wants] = [schemaOf(given.properties), schemaOf(taken.properties)];
    const at = (field: unknown) => (path ? `${path}.${field}` : String(field));
    const absent = listOf(taken.required).filter((field) => !listOf(given.required).includes(field));
    const others = taken.additionalProperties;
    const isClosed = others === false || (isExact && others === undefined && taken.properties !== undefined);
    return [
      ...absent.map((field) => `${at(field)} ${Object.hasOwn(has, String(field)) ? "may be" : "is"} missing`),
      ...Object.entries(has).flatMap(([field, schema]) => {
        if (Object.hasOwn(wants, field)) return compare(schema, wants[field], at(field));
        return isClosed ? `${at(field)} is not taken` : compare(schema, others, at(field));
      }),
      ...(isJsonObject(given.additionalProperties) ? compare(given.additionalProperties, others, at("*")) : []),
    ];
  }

  function branchMisfits(given: JsonSchema, taken: JsonSchema, path: string): string[] {
    const own = valueMisfits(given, taken).map((misfit) => `${path || "the value"} ${misfit}`);
    if (given.type === "object") return [...own, ...fieldMisfits(given, taken, path)];
    if (given.type !== "array") return own;
    const tuple = listOf(taken.prefixItems).flatMap((item, at) =>
      compare(listOf(given.prefixItems)[at] ?? given.items, item, `${path}[${at}]`),
    );
    return [...own, ...tuple, ...(given.prefixItems ? [] : compare(given.items, taken.items, `${path}[]`))];
  }

  function compare(given: unknown, taken: unknown, path: string): string[] {
    // A type that holds itself is being compared already.
    if (!taken || ++comparisons > MAX_COMPARISONS || open.some(([a, b]) => a === given && b === taken)) return [];
    open.push([given, taken]);
    const takers = branchesOf(taken, taker);
    const misfits = branchesOf(given, giver).flatMap((branch) => {
      const tries = takers
        .filter((other) => takesType(other, branch))
        .map((other) => branchMisfits(branch, other, path));
      const wanted = [...new Set(takers.map(({ type }) => type))].join(" or ");
      return (
        tries.sort((a, b) => a.length - b.length)[0] ??
        `${path || "the value"} is ${branch.type ?? "anything"}, not ${wanted}`
      );
    });
    open.pop();
    return misfits;
  }

  return [...new Set(compare(giver, taker, ""))];
}
