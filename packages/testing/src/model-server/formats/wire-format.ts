import type { ProviderError } from "../../model/provider-rules.js";
import type { ModelRequest } from "../../model/script.js";
import type { Answer } from "../../model/script-player.js";
import type { ModelServerOptions } from "../../model/server-options.js";

/** A request as it came, and as the script sees it. `Body` is what a correct client sends; rules check the rest. */
export interface ReceivedRequest<Body> {
  body: Body;
  request: ModelRequest;
  model: string;
  query: string;
  /** `promptCache` has the digests of the prompt prefixes that have been cached. */
  server: ModelServerOptions & { promptCache: Set<string> };
}

/** What is wrong with a request, if anything. A string is a 400's message, and of a list the first problem counts. */
export type Problem = string | ProviderError | false | null | undefined | readonly Problem[];

/** One thing that a provider checks. */
export type Rule<Body> = WireFormat<Body>["check"];

/** What a format finds in a request's body and path. */
export interface ParsedRequest extends Omit<ModelRequest, "headers" | "signal" | "path" | "body"> {
  model?: string;
  /** The most output tokens that the caller wants. Zero or less is no limit. */
  maxTokens?: number | null;
}

/** One HTTP API of a provider. */
export interface WireFormat<Body = unknown> {
  /** The paths it serves, after the provider's base path. */
  path: RegExp;
  /** Default: server-sent events. */
  streamType?: string;
  /** Default: OpenAI's pattern. */
  toolName?: RegExp;
  /** Anything it throws is a 400. */
  read(body: Body, path: string): ParsedRequest;
  /** A provider's own rules. Each runs only if those before it passed, so it can rely on them. */
  rules?: Rule<Body>[];
  /** What every server of this format checks, after `rules`. */
  check(incoming: ReceivedRequest<Body>): Problem;
  /** The most tokens that a prompt may have. Default: the server's `contextWindow`. */
  contextWindow?(incoming: ReceivedRequest<Body>): number | undefined;
  /** Deals with a prompt that has more: refuses it, or cuts the request's messages. */
  tooLong(tokens: number, limit: number, incoming: ReceivedRequest<Body>): Problem;
  /** The reasoning that a reply shows. Default: the script's. */
  reasoning?(incoming: ReceivedRequest<Body>, scripted: string | undefined): string | undefined;
  write(incoming: ReceivedRequest<Body>, answer: Answer): ReplyWriter;
  errorBody(error: ProviderError): unknown;
  /** Default: OpenAI's. */
  quotaError?(): ProviderError;
  newCallId?(incoming: ReceivedRequest<Body>): string;
  cacheUsage?(incoming: ReceivedRequest<Body>, inputTokens: number): { cachedTokens: number; cacheWriteTokens: number };
}

/** Writes one answer. A stream is `open`, any `ping`s, `think`, a `token` for each token, then `close` or `fail`. */
export interface ReplyWriter {
  whole(): unknown;
  open(): string;
  ping(): string;
  think(): string;
  token(text: string): string;
  close(): string;
  fail(error: ProviderError): string;
}

/** Text in two pieces, since providers stream arguments and reasoning in fragments. */
export function halves(text: string): string[] {
  const characters = [...text];
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
}
