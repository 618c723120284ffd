import { ProviderError } from "../../model/provider-rules.js";
import type { ModelRequest } from "../../model/script.js";
import { isObject } from "../../wire/json.js";

/** What a server's rules know about it. */
export interface ServerState {
  /** Set when the server stands in for one provider. */
  provider?: string;
  apiKey?: string;
  contextWindow?: number;
  maxOutputTokens?: number;
  /** Digests of the prompt prefixes that have been cached. */
  promptCache: Set<string>;
}

/** A request as it came, and as the script sees it. `Body` is what a correct client sends; rules check the rest. */
export interface ReceivedRequest<Body> {
  body: Body;
  request: ModelRequest;
  model: string;
  query: string;
  server: ServerState;
}

/** What is wrong with a request, if anything. A string is a 400's message, and of a list the first problem counts. */
export type Problem = string | ProviderError | false | null | undefined | readonly Problem[];

/** One thing that a provider checks. */
export type Rule<Body> = (incoming: ReceivedRequest<Body>) => Problem;

/** The first of some problems, as the error to send. */
export function firstError(problem: Problem): ProviderError | undefined {
  if (!problem) return undefined;
  if (typeof problem === "string") return new ProviderError(400, problem);
  if (problem instanceof ProviderError) return problem;
  return firstError(problem.find(firstError));
}

/** Checks these rules in order. A rule runs only if those before it passed, so it can rely on them. */
export function inOrder<Body>(...rules: Rule<Body>[]): Rule<Body> {
  return (incoming) => rules.reduce<Problem>((error, rule) => error ?? firstError(rule(incoming)), undefined);
}

/** Whether a value is one of the words of a list such as `"auto none required"`. */
export function isOneOf(value: unknown, words: string): boolean {
  return typeof value === "string" && words.split(/\s+/).includes(value);
}

/** The keys of an object that are not among the words of `known`. */
export function unknownKeys(object: object | null | undefined, known: string): string[] {
  return Object.keys(object ?? {}).filter((key) => !isOneOf(key, known));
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
