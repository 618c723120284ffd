import type { ProviderError } from "../../model/provider-rules.js";
import { isObject } from "../../wire/json.js";
import { type ChatBody, type ChatDialect, chatCompletions } from "../formats/chat-completions.js";
import type { WireFormat } from "../formats/wire-format.js";

/** How a provider is reached. */
interface Endpoint {
  /** The default model. */
  model: string;
  /** bradk's name for the provider. Default "openai". */
  agentProvider?: string;
  /** The path of the base URL that its clients are given. */
  basePath: string;
  /** What may come before a format's path. Default: `basePath`. */
  pathPrefix?: RegExp;
  /** The APIs that it serves beside its main one. */
  otherFormats?: WireFormat[];
  /** Default: `agentProvider` in capitals, then "_API_KEY". */
  keyVariable?: string;
  /** Where a key may be. Default: a bearer token in `authorization`. */
  keyHeaders?: string[];
  keyInQuery?: boolean;
  /** No key is needed unless the server was given one. */
  keyOptional?: boolean;
  badKey(missing: boolean): ProviderError;
}

/**
 * A provider that the server can stand in for: how it is reached, and its main API.
 *
 * Each rule has its source beside it. "Quoted in client code" means that the provider's error was found word for word
 * in public code that handles it. "Unconfirmed" marks a rule for which no source has been checked.
 */
export type Provider<Body = unknown> = Endpoint & WireFormat<Body>;

/** A provider whose main API is a dialect of Chat Completions. */
export function chatProvider(description: Endpoint & ChatDialect): Provider<ChatBody> {
  return { ...description, ...chatCompletions(description) };
}

/** What a thinking model thinks when the script does not say. */
export const DEFAULT_REASONING = "Let me work this out.";

/** The images that OpenAI and Anthropic take. */
export const COMMON_IMAGES = "image/jpeg image/png image/gif image/webp";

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
