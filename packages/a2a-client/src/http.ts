import { BradkError } from "@bradk/core";
import { EventRewriter, type HttpResponse, httpRequest, quoteLargeIntegers } from "@bradk/core/spi";

/** The most that one response, or one assembled answer, may hold. */
export const MAX_BYTES = 32 * 1024 * 1024;

/** The error for an agent that sends more than `MAX_BYTES`. */
export function tooLarge(): BradkError {
  return new BradkError("remote_error", `The remote agent's answer is over the limit of ${MAX_BYTES / 2 ** 20} MiB.`);
}

/** A request that failed in a way that time may mend. */
export class Outage extends Error {
  constructor(
    message: string,
    /** False when the agent surely did not act on the request. */
    readonly mayHaveArrived: boolean,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const MAX_REDIRECTS = 5;

function outageOf(error: unknown): Outage {
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  if (!(first instanceof Error)) return new Outage("the connection failed", true);
  const unsent =
    ("syscall" in first && first.syscall === "connect") || ("code" in first && NEVER_CONNECTED.test(`${first.code}`));
  return new Outage(first.message, !unsent);
}

function retryAfterMs(header: string): number {
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Math.max(ms, 0) || 0;
}

/** What every request of one call shares. */
export interface HttpOptions {
  headers: Record<string, string>;
  signal: AbortSignal;
  /** Called for each piece of an event stream, comments included. */
  onStreamData?(): void;
}

async function open(url: URL, init: RequestInit, options: HttpOptions, hops = 0): Promise<HttpResponse> {
  const signal = init.signal ?? options.signal;
  const method = init.method === "POST" ? "POST" : "GET";
  const headers = new Headers(options.headers);
  for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
  const response = await httpRequest(url, {
    method,
    headers: Object.fromEntries(headers),
    body: typeof init.body === "string" ? init.body : undefined,
    signal,
  }).catch((error) => {
    throw signal.aborted ? signal.reason : outageOf(error);
  });
  const {
    statusCode: status,
    headers: { location },
  } = response;
  if (status < 300 || status >= 400) return response;
  response.body.destroy();
  const target = typeof location === "string" && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
  const keepsMethod = method === "GET" || status === 307 || status === 308;
  if (target?.origin === url.origin && keepsMethod && hops < MAX_REDIRECTS)
    return open(target, init, options, hops + 1);
  const where = target && target.origin !== url.origin ? ` to ${target.origin}` : "";
  throw new BradkError(
    "remote_error",
    `The agent at ${url.origin} redirects${where} (HTTP ${status}), which is not followed. Configure its final address.`,
  );
}

async function readWhole({ body }: HttpResponse, signal: AbortSignal): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > MAX_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw signal.aborted ? signal.reason : outageOf(error);
  }
  if (size > MAX_BYTES) throw tooLarge();
  return quoteLargeIntegers(new TextDecoder().decode(Buffer.concat(chunks)));
}

function readLive({ body }: HttpResponse, signal: AbortSignal, onData?: () => void) {
  const chunks = body[Symbol.asyncIterator]();
  const events = new EventRewriter(quoteLargeIntegers);
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await chunks.next().catch((error) => {
          throw signal.aborted ? signal.reason : outageOf(error);
        });
        if (done) {
          controller.enqueue(events.end());
          return controller.close();
        }
        onData?.();
        controller.enqueue(events.push(value));
        if (events.heldBytes <= MAX_BYTES) return;
        body.destroy();
        throw tooLarge();
      },
      cancel: () => void body.destroy(),
    },
    // Nothing is read ahead, because a stream that breaks loses what it had queued.
    { highWaterMark: 0 },
  );
}

function hasField(text: string, field: string): boolean {
  try {
    return field in JSON.parse(text);
  } catch {
    return false;
  }
}

const EVENT_STREAM = { "content-type": "text/event-stream" };

/**
 * A `fetch` that keeps to one origin, bounds what it reads, has no time-out of its own, and throws `Outage`s. An
 * integer that the SDK would round reaches it as a string of its digits.
 */
export function agentFetch(options: HttpOptions): typeof fetch {
  return async (input, init = {}) => {
    const url = new URL(String(input));
    const signal = init.signal ?? options.signal;
    const response = await open(url, init, options);
    const { statusCode: status, headers } = response;
    if (status === 200 && /^text\/event-stream/i.test(`${headers["content-type"]}`)) {
      return new Response(readLive(response, signal, options.onStreamData), { headers: EVENT_STREAM });
    }
    const text = await readWhole(response, signal);
    if (status === 401 || status === 403) {
      const fix = "Check the headers that it is sent, such as authorization.";
      throw new BradkError("unauthorized", `The agent at ${url.origin} refused the request (HTTP ${status}). ${fix}`);
    }
    if (status === 429 || status === 503) {
      throw new Outage(`it is busy (HTTP ${status})`, false, retryAfterMs(`${headers["retry-after"]}`));
    }
    if (status > 500 || status === 408 || (status === 500 && !hasField(text, "error"))) {
      throw new Outage(`it answered HTTP ${status}`, true);
    }
    // Some agents answer a request for a stream with a single plain result.
    if (status === 200 && new Headers(init.headers).get("accept") === "text/event-stream" && hasField(text, "result")) {
      return new Response(`data: ${text.replace(/[\r\n]/g, " ")}\n\n`, { headers: EVENT_STREAM });
    }
    return new Response(text || null, { status });
  };
}
