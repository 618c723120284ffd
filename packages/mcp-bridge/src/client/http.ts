import { AsyncLocalStorage } from "node:async_hooks";
import { BradkError } from "@bradk/core";
import { EventRewriter, type HttpResponse, httpRequest } from "@bradk/core/spi";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { exactMessage } from "./exact-messages.js";

/** The most that one message from a server may hold. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** A request that got no answer. */
export class Outage extends Error {
  constructor(
    message: string,
    /** `unsent` and `session-lost` are sure not to have run. */
    readonly kind: "unsent" | "session-lost" | "unknown",
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** An HTTP status that says the request itself is unwelcome. Its body is left out, since it may echo a key. */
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
  headers: Record<string, string>;
  /** Aborts once the request has failed, or a while after its answer, which frees its socket. */
  signal: AbortSignal;
  /** Whether giving up is kept from the server. */
  silent: boolean;
  /** Called for each piece of the response, comments included. */
  onData(): void;
  /** Called when the response's stream has ended, with or without the answer. */
  onEnd(): void;
  fail(error: Error): void;
}

/** The SDK's transports take no options for a single request, so these travel beside it. */
export const callScope = new AsyncLocalStorage<CallScope | undefined>();

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

function outageOf(error: unknown): Outage {
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  if (!(first instanceof Error)) return new Outage("the connection failed", "unknown");
  const unsent =
    ("syscall" in first && first.syscall === "connect") || ("code" in first && NEVER_CONNECTED.test(`${first.code}`));
  return new Outage(first.message, unsent ? "unsent" : "unknown");
}

function failureOf({ statusCode: status, headers }: HttpResponse, inSession: boolean): Error {
  // The specification says 404 for a session that is gone, and many servers say 400.
  if (inSession && (status === 404 || status === 400)) return new Outage(`it answered HTTP ${status}`, "session-lost");
  if (status < 500 && status !== 429) return new HttpRefusal(status);
  const asked = `${headers["retry-after"]}`;
  const waitMs = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
  // A proxy also says 503 when the server dies in the middle of a call.
  return new Outage(`it answered HTTP ${status}`, status === 429 ? "unsent" : "unknown", waitMs || 0);
}

/** Holds a body that is one message until its end, as `EventRewriter` holds an event. */
function wholeMessage(): Pick<EventRewriter, "push" | "end" | "heldBytes"> {
  let held = "";
  return {
    get heldBytes() {
      return held.length;
    },
    push(chunk) {
      held += chunk.toString("latin1");
      return Buffer.alloc(0);
    },
    end: () => Buffer.from(exactMessage(held), "latin1"),
  };
}

function bodyOf({ body }: HttpResponse, isStream: boolean, onEnd: () => void, scope?: CallScope) {
  const chunks: AsyncIterator<Buffer> = body[Symbol.asyncIterator]();
  const messages = isStream ? new EventRewriter(exactMessage) : wholeMessage();
  return new ReadableStream<Uint8Array>({
    async pull(controller) {
      const next = await chunks.next().catch((error) => {
        if (!isStream) throw outageOf(error);
        // An event stream that breaks is ended instead, so that the events before the break are still read.
        return { done: true as const, value: undefined };
      });
      if (next.done) {
        controller.enqueue(messages.end());
        controller.close();
        return onEnd();
      }
      scope?.onData();
      const ready = messages.push(next.value);
      if (messages.heldBytes <= MAX_MESSAGE_BYTES) return controller.enqueue(ready);
      const error = new BradkError(
        "tool_error",
        `The MCP server's answer is over the limit of ${MAX_MESSAGE_BYTES / 2 ** 20} MiB.`,
      );
      body.destroy();
      scope?.fail(error);
      onEnd();
      throw error;
    },
    cancel: () => void body.destroy(),
  });
}

/** Options of `serverFetch`. */
export interface FetchOptions {
  headers: Record<string, string>;
  /** Whether this request belongs to a session that the server may have forgotten. */
  inSession(headers: Headers): boolean;
  /** Called when the stream that carries the server's own notifications opens or ends. */
  onListening(open: boolean): void;
}

/** The `fetch` for the SDK's transports. It has no time-out of its own, and leaves redirects to them. */
export function serverFetch(options: FetchOptions): FetchLike {
  return async (url, init = {}) => {
    const scope = callScope.getStore();
    const method = init.method === "POST" || init.method === "DELETE" ? init.method : "GET";
    // A GET inside a call resumes its stream. 405 tells the SDK to stop trying.
    if (method === "GET" && scope?.signal.aborted) return new Response(null, { status: 405 });
    const headers = new Headers(options.headers);
    for (const [name, value] of [...new Headers(scope?.headers), ...new Headers(init.headers)])
      headers.set(name, value);
    const fail = (error: Error): never => {
      // Whatever stops a resume, the call itself did arrive.
      if (method === "GET") scope?.fail(new Outage(error.message, "unknown"));
      throw error;
    };
    const response = await httpRequest(new URL(url), {
      method,
      headers: Object.fromEntries(headers),
      body: typeof init.body === "string" ? init.body : undefined,
      signal: scope?.signal ?? init.signal ?? undefined,
    }).catch((error) => fail(outageOf(error)));
    const { statusCode: status } = response;
    const fields = Object.entries(response.headers).map(([name, value]): [string, string] => [name, `${value}`]);
    if (status !== 200) {
      void response.body.dump().catch(() => {});
      if (status < 400 || (status === 405 && method !== "POST" && !scope))
        return new Response(null, { status, headers: fields });
      fail(failureOf(response, options.inSession(headers)));
    }
    const isStream = /^text\/event-stream/i.test(`${response.headers["content-type"]}`);
    const listens = method === "GET" && !scope;
    if (listens) options.onListening(true);
    const onEnd = () => (listens ? options.onListening(false) : isStream && scope?.onEnd());
    return new Response(bodyOf(response, isStream, onEnd, scope), { status, headers: fields });
  };
}
