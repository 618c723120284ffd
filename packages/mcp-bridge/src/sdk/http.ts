import { AsyncLocalStorage } from "node:async_hooks";
import { BradkError } from "@bradk/core";
import {
  guardedBody,
  type HttpResponse,
  isEventStream,
  MAX_MESSAGE_BYTES,
  mergeHeaders,
  Outage,
  parseRetryAfter,
  sendRequest,
  type TlsFiles,
  unlessAborted,
} from "@bradk/core/spi";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { exactMessage } from "./exact-messages.js";
import type { AccessTokens } from "./oauth.js";
import { answered, HttpRefusal, wordsOf } from "./refusal.js";

/** The server no longer knows the session, so it did not act on the request. */
export class SessionLost extends Outage {}

/** Answers the params of a server's `elicitation/create`. What it throws, the server is told. */
export type OnElicit = (params: unknown) => Record<string, unknown>;

/** What the HTTP requests made for one MCP request need to know. */
export interface CallScope {
  headers?: Record<string, string>;
  /** Aborts once the request has failed, or a while after its answer, which frees its socket. */
  signal: AbortSignal;
  /** Called for each piece of the response, comments included. */
  onData?(): void;
  /** Called when the response's stream has ended, with or without the answer. */
  onEnd(): void;
  fail(error: Error): void;
  /** Takes the questions that come on the response's stream. */
  onElicit?: OnElicit;
}

/** The SDK's transports take no options for a single request, so they are passed in async context. */
export const callScope = new AsyncLocalStorage<CallScope | undefined>();

async function failureOf(response: HttpResponse, url: URL, inSession: boolean): Promise<Error> {
  const { statusCode: status, headers } = response;
  const words = await wordsOf(response, url);
  if (inSession && status === 404) return new SessionLost(answered(status, words), false);
  if (status < 500 && status !== 429) return new HttpRefusal(status, words);
  // A proxy also says 503 when the server dies in the middle of a call.
  return new Outage(answered(status, words), status !== 429, parseRetryAfter(headers["retry-after"]));
}

function tooLarge(scope: CallScope | undefined): BradkError {
  const limit = `${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
  const error = new BradkError("tool_error", `The MCP server's answer is over the limit of ${limit}.`);
  scope?.fail(error);
  return error;
}

/** Options of `serverFetch`. */
export interface FetchOptions {
  headers: Record<string, string>;
  tls?: TlsFiles;
  tokens?: AccessTokens;
  /** Whether this request belongs to a session that the server may have forgotten. */
  inSession(headers: Record<string, string>): boolean;
  /** Called when the stream that carries the server's own notifications opens or ends. */
  onListening(open: boolean): void;
}

/** Sends a request with a token. After a 401 the server has not acted, so it is sent once more with a new one. */
async function sendWithToken(tokens: AccessTokens, url: URL, init: Parameters<typeof sendRequest>[1]) {
  const { signal } = init;
  const get = (refused?: string) => (signal ? unlessAborted(tokens.get(refused), signal) : tokens.get(refused));
  const send = (token: string) =>
    sendRequest(url, { ...init, headers: mergeHeaders(init.headers, { authorization: `Bearer ${token}` }) });
  const token = await get();
  const response = await send(token);
  if (response.statusCode !== 401) return response;
  const next = await get(token).catch((error) => {
    response.body.destroy();
    throw error;
  });
  if (next === token) return response;
  void response.body.dump().catch(() => {});
  const again = await send(next);
  if (again.statusCode === 401) tokens.noteNewOneRefused();
  return again;
}

/** The `fetch` for the SDK's transports. It has no time-out of its own, and leaves redirects to them. */
export function serverFetch(options: FetchOptions): FetchLike {
  return async (address, init = {}) => {
    const url = new URL(address);
    const scope = callScope.getStore();
    const { method = "GET" } = init;
    // A call that is over neither resumes its stream nor sends anything. 405 tells the SDK to stop trying.
    if (scope?.signal.aborted) return new Response(null, { status: 405 });
    const headers = mergeHeaders(options.headers, scope?.headers, init.headers);
    const fail = (error: Error): never => {
      // A GET inside a call resumes its stream. Whatever stops that, the call itself did arrive.
      if (method === "GET") scope?.fail(new Outage(error.message, true));
      throw error;
    };
    const signal = scope?.signal ?? init.signal;
    const sent = { ...init, headers, signal, tls: options.tls };
    // A caller's forwarded credential takes the token's place.
    const tokens = "authorization" in headers ? undefined : options.tokens;
    const response = await (tokens ? sendWithToken(tokens, url, sent) : sendRequest(url, sent)).catch(fail);
    const { statusCode: status } = response;
    const fields = Object.entries(response.headers).map(([name, value]): [string, string] => [name, `${value}`]);
    if (status !== 200) {
      const isFailure = status >= 400 && (status !== 405 || method === "POST" || scope !== undefined);
      if (isFailure) fail(await failureOf(response, url, options.inSession(headers)));
      void response.body.dump().catch(() => {});
      return new Response(null, { status, headers: fields });
    }
    const isStream = isEventStream(response);
    const listens = method === "GET" && !scope;
    if (listens) options.onListening(true);
    const body = guardedBody(response, {
      rewrite: exactMessage,
      tooLarge: () => tooLarge(scope),
      // So that the events before the break are still read.
      endOnBreak: isStream,
      onData: scope?.onData,
      onEnd: () => (listens ? options.onListening(false) : isStream && scope?.onEnd()),
    });
    return new Response(body, { status, headers: fields });
  };
}
