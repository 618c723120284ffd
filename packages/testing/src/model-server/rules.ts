import { ProviderError } from "../model/provider-rules.js";
import { countInput } from "../model/tokens.js";
import type { Incoming, Problem, Rule, WireFormat } from "./wire-format.js";

/** The first of some problems, as the error to send. */
export function firstError(problem: Problem): ProviderError | undefined {
  if (!problem) return undefined;
  if (typeof problem === "string") return new ProviderError(400, problem);
  if (problem instanceof ProviderError) return problem;
  return firstError(problem.find(firstError));
}

/** A format that checks these rules in order, before its own. */
export function withRules<Body>(format: WireFormat<Body>, rules: readonly Rule<Body>[]): WireFormat<Body> {
  return {
    ...format,
    check(incoming) {
      for (const rule of rules) {
        const error = firstError(rule(incoming));
        if (error) return error;
      }
      return format.check(incoming);
    },
  };
}

/** The rule that a prompt fits the server's `contextWindow`, in a provider's words. */
export function contextRule(refusal: (tokens: number, limit: number) => Problem): Rule<unknown> {
  return ({ request, server: { contextWindow } }: Incoming<unknown>) => {
    if (contextWindow === undefined) return undefined;
    const tokens = countInput(request.messages);
    return tokens > contextWindow && refusal(tokens, contextWindow);
  };
}

/** Whether a value is one of the words of a list such as `"auto none required"`. */
export function isOneOf(value: unknown, words: string): boolean {
  return typeof value === "string" && words.split(/\s+/).includes(value);
}

/** The keys of an object that are not among the words of `known`. */
export function unknownKeys(object: object | null | undefined, known: string): string[] {
  return Object.keys(object ?? {}).filter((key) => !isOneOf(key, known));
}

/** Whether a value is a JSON object. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A JSON Schema and every schema inside it, each with the keys that lead to it. */
export function subschemas(schema: unknown, path: string[] = []): [Record<string, unknown>, string[]][] {
  if (!isObject(schema)) return [];
  const single = ["items", "additionalProperties"].flatMap((key) => subschemas(schema[key], [...path, key]));
  const grouped = ["properties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems"].flatMap((key) =>
    Object.entries(schema[key] ?? {}).flatMap(([name, child]) => subschemas(child, [...path, key, name])),
  );
  return [[schema, path], ...single, ...grouped];
}
