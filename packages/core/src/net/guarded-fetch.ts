// The two halves of a `fetch` for a protocol SDK. What each status means is left to the protocol.

import { type HttpResponse, httpRequest } from "./http-request.js";
import { Outage } from "./outage.js";
import type { RequestTls } from "./tls.js";

/** The most that one message from a server may hold. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** Puts sets of headers together. Of two with one name, in any case, the later wins. */
export function mergeHeaders(...sets: RequestInit["headers"][]): Record<string, string> {
  return Object.fromEntries(sets.flatMap((set) => [...new Headers(set)]));
}

/** As `httpRequest`, from the arguments of `fetch`. If no response comes, it throws an `Outage`. */
export function sendRequest(
  url: URL,
  { method, headers, body, signal, tls }: RequestInit & { tls?: RequestTls },
): Promise<HttpResponse> {
  return httpRequest(url, {
    method: method === "POST" || method === "DELETE" ? method : "GET",
    headers: mergeHeaders(headers),
    body: typeof body === "string" || body instanceof URLSearchParams ? String(body) : undefined,
    signal: signal ?? undefined,
    tls,
  }).catch((error) => Promise.reject(Outage.from(error)));
}

/** Whether a response is a stream of server-sent events. */
export function isEventStream({ statusCode, headers }: HttpResponse): boolean {
  return statusCode === 200 && /^text\/event-stream/i.test(`${headers["content-type"]}`);
}

/** Options of `guardedBody`. */
export interface BodyOptions {
  /** Changes each message before it is parsed. In its text only ASCII reads as itself, and its lines must stay. */
  rewrite(json: string): string;
  /** Makes the error for a message over `MAX_MESSAGE_BYTES`. */
  tooLarge(): Error;
  /** Makes a broken connection end the body, where it would fail it with an `Outage`. */
  endOnBreak?: boolean;
  /** Called for each piece that arrives, comments included. */
  onData?(): void;
  onEnd?(): void;
}

const BLANK_LINE = /\n\r?\n|\r\r/;
/** The value of each of an event's `data` lines. The first may follow a byte order mark. */
const DATA = /(?<=^(?:\xef\xbb\xbf)?data:).*/gm;

function rewriteEvent(event: string, rewrite: BodyOptions["rewrite"]): string {
  const lines = rewrite(event.match(DATA)?.join("\n") ?? "").split("\n");
  return event.replace(DATA, () => lines.shift() ?? "");
}

/** A body's text, rewritten, as its messages become whole: each event of a stream, or else the whole body. */
async function* messagesOf(response: HttpResponse, { rewrite, tooLarge, endOnBreak, onData }: BodyOptions) {
  const isStream = isEventStream(response);
  let unfinished = "";
  let tail = "";
  try {
    for await (const chunk of response.body) {
      onData?.();
      // A character to a byte, since a chunk may end inside a UTF-8 sequence.
      const text: string = chunk.toString("latin1");
      unfinished += text;
      // Only what is new is searched, or a long event would take quadratic time.
      if (isStream && BLANK_LINE.test(tail + text)) {
        const events = unfinished.split(BLANK_LINE);
        unfinished = events.pop() ?? "";
        yield events.map((event) => `${rewriteEvent(event, rewrite)}\n\n`).join("");
      }
      tail = (tail + text).slice(-2);
      if (unfinished.length > MAX_MESSAGE_BYTES) break;
    }
  } catch (error) {
    if (!endOnBreak) throw Outage.from(error);
  }
  if (unfinished.length > MAX_MESSAGE_BYTES) throw tooLarge();
  yield isStream ? rewriteEvent(unfinished, rewrite) : rewrite(unfinished);
}

/** The body of a response, with each of its messages bounded in size and rewritten. */
export function guardedBody(response: HttpResponse, options: BodyOptions): ReadableStream<Uint8Array> {
  const messages = messagesOf(response, options);
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>) {
    const { done, value } = await messages.next().catch((error) => {
      options.onEnd?.();
      throw error;
    });
    if (!done) return controller.enqueue(Buffer.from(value, "latin1"));
    controller.close();
    options.onEnd?.();
  }
  // Nothing is read ahead, because a stream that fails loses what it had queued.
  return new ReadableStream({ pull, cancel: () => void response.body.destroy() }, { highWaterMark: 0 });
}
