// The two halves of a `fetch` for a protocol SDK. What each status means is left to the protocol.

import { type HttpResponse, httpRequest } from "./http-request.js";
import { MessageRewriter } from "./message-rewriter.js";
import { Outage } from "./outage.js";

/** The most that one message from a server may hold. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** Puts sets of headers together. Of two with one name, in any case, the later wins. */
export function mergeHeaders(...sets: RequestInit["headers"][]): Record<string, string> {
  return Object.fromEntries(sets.flatMap((set) => [...new Headers(set)]));
}

/** As `httpRequest`, from the arguments of `fetch`. If no response comes, it throws an `Outage`. */
export function sendRequest(url: URL, { method, headers, body, signal }: RequestInit): Promise<HttpResponse> {
  return httpRequest(url, {
    method: method === "POST" || method === "DELETE" ? method : "GET",
    headers: mergeHeaders(headers),
    body: typeof body === "string" ? body : undefined,
    signal: signal ?? undefined,
  }).catch((error) => Promise.reject(Outage.from(error)));
}

/** Whether a response is a stream of server-sent events. */
export function isEventStream({ statusCode, headers }: HttpResponse): boolean {
  return statusCode === 200 && /^text\/event-stream/i.test(`${headers["content-type"]}`);
}

/** Options of `guardedBody`. */
export interface BodyOptions {
  /** Changes each message before it is parsed. In its text, only ASCII reads as itself. */
  rewrite(json: string): string;
  /** Makes the error for a message over `MAX_MESSAGE_BYTES`. */
  tooLarge(): Error;
  /** Makes a broken connection end the body, where it would fail it with an `Outage`. */
  endOnBreak?: boolean;
  /** Called for each piece that arrives, comments included. */
  onData?(): void;
  onEnd?(): void;
}

/** The value of a message, or undefined if it is not JSON. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The body of a response, with each of its messages bounded in size and rewritten. */
export function guardedBody(response: HttpResponse, options: BodyOptions): ReadableStream<Uint8Array> {
  const { body } = response;
  const chunks: AsyncIterator<Buffer> = body[Symbol.asyncIterator]();
  const messages = new MessageRewriter(options.rewrite, isEventStream(response));
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>) {
    const next = await chunks.next().catch((error) => {
      if (!options.endOnBreak) throw Outage.from(error);
    });
    if (!next || next.done) {
      controller.enqueue(messages.end());
      controller.close();
      return options.onEnd?.();
    }
    options.onData?.();
    const ready = messages.push(next.value);
    if (messages.heldBytes <= MAX_MESSAGE_BYTES) return controller.enqueue(ready);
    body.destroy();
    const error = options.tooLarge();
    options.onEnd?.();
    throw error;
  }
  // Nothing is read ahead, because a stream that fails loses what it had queued.
  return new ReadableStream({ pull, cancel: () => void body.destroy() }, { highWaterMark: 0 });
}
