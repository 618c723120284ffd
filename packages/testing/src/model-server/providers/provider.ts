import type { ProviderError } from "../../model/provider-rules.js";
import type { WireFormat } from "../formats/wire-format.js";

/**
 * A provider that the server can stand in for.
 *
 * Each rule has its source beside it. "Quoted in client code" means that the provider's error was found word for word
 * in public code that handles it. "Unconfirmed" marks a rule for which no source has been checked.
 */
export interface Provider {
  /** The default model. */
  model: string;
  /** bradk's name for the provider. Default "openai". */
  agentProvider?: string;
  /** The path of the base URL that its clients are given. */
  basePath: string;
  /** What may come before a format's path. Default: `basePath`. */
  pathPrefix?: RegExp;
  formats: readonly [WireFormat, ...WireFormat[]];
  /** Default "OPENAI_API_KEY". */
  keyVariable?: string;
  /** Where a key may be. Default: a bearer token in `authorization`. */
  keyHeaders?: string[];
  keyInQuery?: boolean;
  /** No key is needed unless the server was given one. */
  keyOptional?: boolean;
  badKey(missing: boolean): ProviderError;
}

/** What a thinking model thinks when the script does not say. */
export const DEFAULT_REASONING = "Let me work this out.";

/** The images that OpenAI and Anthropic take. */
export const COMMON_IMAGES = "image/jpeg image/png image/gif image/webp";
