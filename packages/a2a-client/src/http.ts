import { BradkError } from "@bradk/core";
import {
  guardedBody,
  type HttpResponse,
  isEventStream,
  jsonIn,
  MAX_MESSAGE_BYTES,
  mergeHeaders,
  Outage,
  parseRetryAfter,
  quoteLargeIntegers,
  redactorOf,
  sendRequest,
  type TlsFiles,
} from "@bradk/core/spi";

const MAX_REDIRECTS = 5;
const MAX_QUOTED_CHARS = 300;
const EVENT_STREAM = { "content-type": "text/event-stream" };

/** The error for a response, or an assembled answer, that is over `MAX_MESSAGE_BYTES`. */
export function tooLarge(): BradkError {
  const limit = `${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
  return new BradkError("remote_error", `The remote agent's answer is over the limit of ${limit}.`);
}

async function sendWithinOrigin(url: URL, init: RequestInit & { tls?: TlsFiles }, hops = 0): Promise<HttpResponse> {
  const response = await sendRequest(url, init);
  const { statusCode: status } = response;
  if (status < 300 || status >= 400) return response;
  response.body.destroy();
  const { location } = response.headers;
  const target = typeof location === "string" && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
  const keepsMethod = init.method !== "POST" || status === 307 || status === 308;
  if (target?.origin === url.origin && keepsMethod && hops < MAX_REDIRECTS)
    return sendWithinOrigin(target, init, hops + 1);
  const where = target && target.origin !== url.origin ? ` to ${target.origin}` : "";
  throw new BradkError(
    "remote_error",
    `The agent at ${url.origin} redirects${where} (HTTP ${status}), which is not followed. Configure its final address.`,
  );
}

const hasField = (text: string, field: string) => field in Object(jsonIn(text));

/**
 * The `fetch` for one call. It keeps to one origin, bounds what it reads, has no time-out of its own, and throws
 * `Outage`s. An integer that the SDK would round reaches it as a string of its digits.
 */
export function agentFetch(
  shared: { headers: RequestInit["headers"]; tls?: TlsFiles },
  signal: AbortSignal,
  onStreamData?: () => void,
): typeof fetch {
  return async (input, init = {}) => {
    const url = new URL(String(input));
    const headers = mergeHeaders(shared.headers, init.headers);
    const response = await sendWithinOrigin(url, { ...init, headers, signal, tls: shared.tls });
    const guards = { rewrite: quoteLargeIntegers, tooLarge };
    if (isEventStream(response)) {
      return new Response(guardedBody(response, { ...guards, onData: onStreamData }), { headers: EVENT_STREAM });
    }
    const text = await new Response(guardedBody(response, guards)).text();
    const { statusCode: status } = response;
    if (status === 401 || status === 403) {
      const fix = "Check the headers that it is sent, such as authorization.";
      throw new BradkError("unauthorized", `The agent at ${url.origin} refused the request (HTTP ${status}). ${fix}`);
    }
    if (status === 413 && !hasField(text, "error"))
      throw new BradkError("too_large", `The message is too large for the agent at ${url.origin} (HTTP 413).`);
    if (status === 429 || status === 503) {
      const { message } = Object(Object(jsonIn(text)).error);
      const words = typeof message === "string" ? `: ${redactorOf().text(message).slice(0, MAX_QUOTED_CHARS)}` : "";
      throw new Outage(`it is busy (HTTP ${status}${words})`, false, parseRetryAfter(response.headers["retry-after"]));
    }
    if (status > 500 || status === 408 || (status === 500 && !hasField(text, "error"))) {
      throw new Outage(`it answered HTTP ${status}`, true);
    }
    // Some agents answer a request for a stream with a single plain result.
    if (status === 200 && headers.accept === "text/event-stream" && hasField(text, "result")) {
      return new Response(`data: ${text.replace(/[\r\n]/g, " ")}\n\n`, { headers: EVENT_STREAM });
    }
    return new Response(text || null, { status });
  };
}
