import type { ProviderError } from "../../model/provider-rules.js";
import type { ModelRequest } from "../../model/script.js";
import type { Answer } from "../../model/script-player.js";
import type { Problem, ReceivedRequest } from "./rules.js";

/** What a format finds in a request's body and path. */
export interface ParsedRequest extends Omit<ModelRequest, "headers" | "signal" | "path" | "body"> {
  model?: string;
  /** The most output tokens that the caller wants. */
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
  check(incoming: ReceivedRequest<Body>): Problem;
  /** The most tokens that a prompt may have. Default: the server's `contextWindow`. */
  contextWindow?(incoming: ReceivedRequest<Body>): number | undefined;
  /** Deals with a prompt that has more: refuses it, or cuts the request's messages. */
  tooLong(tokens: number, limit: number, incoming: ReceivedRequest<Body>): Problem;
  write(incoming: ReceivedRequest<Body>, answer: Answer): ReplyWriter;
  errorBody(error: ProviderError): unknown;
  quotaError(): ProviderError;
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
