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
} from "@bradk/core/spi";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { exactMessage } from "./exact-messages.js";

/** The server no longer knows the session, so it did not act on the request. */
export class SessionLost extends Outage {}

/** An HTTP status that refuses the request itself. Its body is left out, since it may echo a key. */
export class HttpRefusal extends Error {
  constructor(readonly status: number) {
    super(`it answered HTTP ${status}. ${adviceFor(status)}`);
  }
}

function adviceFor(status: number): string {
  if (status < 400) return "Configure its final address, since that redirect is not followed";
  if (status === 401 || status === 403) return "Check its headers in the config";
  return status === 413 ? "The request is larger than it takes" : "Check its url";
}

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
}

/** The SDK's transports take no options for a single request, so they are passed in async context. */
export const callScope = new AsyncLocalStorage<CallScope | undefined>();

function failureOf({ statusCode: status, headers }: HttpResponse, inSession: boolean): Error {
  // The specification says 404 for a session that is gone, and many servers say 400.
  if (inSession && (status === 404 || status === 400)) return new SessionLost(`it answered HTTP ${status}`, false);
  if (status < 500 && status !== 429) return new HttpRefusal(status);
  // A proxy also says 503 when the server dies in the middle of a call.
  return new Outage(`it answered HTTP ${status}`, status !== 429, parseRetryAfter(headers["retry-after"]));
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
  /** Whether this request belongs to a session that the server may have forgotten. */
  inSession(headers: Record<string, string>): boolean;
  /** Called when the stream that carries the server's own notifications opens or ends. */
  onListening(open: boolean): void;
}

/** The `fetch` for the SDK's transports. It has no time-out of its own, and leaves redirects to them. */
export function serverFetch(options: FetchOptions): FetchLike {
  return async (url, init = {}) => {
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
    const response = await sendRequest(new URL(url), { ...init, headers, signal }).catch(fail);
    const { statusCode: status } = response;
    const fields = Object.entries(response.headers).map(([name, value]): [string, string] => [name, `${value}`]);
    if (status !== 200) {
      void response.body.dump().catch(() => {});
      if (status < 400 || (status === 405 && method !== "POST" && !scope))
        return new Response(null, { status, headers: fields });
      fail(failureOf(response, options.inSession(headers)));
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
