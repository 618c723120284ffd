import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { FastifyReply } from "fastify";

/** A reader that takes nothing for this long is gone. */
const STALL_MS = 60_000;

/** Aborts when the caller hangs up before the response has ended. */
export function hangUpSignal(response: ServerResponse): AbortSignal {
  const controller = new AbortController();
  if (response.destroyed) controller.abort();
  else response.once("close", () => response.writableEnded || controller.abort());
  return controller.signal;
}

/** Of a response that was cut short: whether the client did that, and not this server or a time-out of the network. */
export function closedByClient({ destroyed, readableEnded, errored }: Socket): boolean {
  const code = errored && "code" in errored ? errored.code : undefined;
  // Over HTTP/2 a client ends one stream, and keeps the socket.
  return !destroyed || readableEnded || code === "ECONNRESET" || code === "EPIPE";
}

/** Takes the response over from Fastify, with the headers that its hooks have set. */
export function takeOver(reply: FastifyReply): ServerResponse {
  for (const [name, value] of Object.entries(reply.getHeaders()))
    if (value !== undefined) reply.raw.setHeader(name, value);
  return reply.hijack().raw;
}

async function drained(response: ServerResponse, hungUp: AbortSignal): Promise<void> {
  const timer = setTimeout(() => response.destroy(), STALL_MS);
  await once(response, "drain", { signal: hungUp }).catch(() => {}); // the response is destroyed, which ends the stream
  clearTimeout(timer);
}

interface StreamOptions<Event> {
  /** The response's `hangUpSignal`. */
  signal: AbortSignal;
  keepAliveMs: number;
  wrap(event: Event): unknown;
  errorEvent(error: unknown): unknown;
  /** The data, not JSON, that follows the last event. */
  lastLine?: string;
}

/**
 * Sends `events` as server-sent events. An error before the first is thrown, so that it gets a
 * plain response; a later one becomes the last event, through `errorEvent`. With no event at all, the status is 204.
 */
export async function sendEventStream<Event>(
  reply: FastifyReply,
  events: AsyncGenerator<Event, void, undefined>,
  { signal, keepAliveMs, wrap, errorEvent, lastLine }: StreamOptions<Event>,
): Promise<void> {
  let next = await events.next();
  const response = takeOver(reply);
  if (next.done) return void response.writeHead(204).end();
  response.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
  const keepAlive = setInterval(() => response.writableNeedDrain || response.write(": keep-alive\n\n"), keepAliveMs);
  try {
    for (; !next.done && !response.destroyed; next = await events.next()) {
      if (!response.write(`data: ${JSON.stringify(wrap(next.value))}\n\n`)) await drained(response, signal);
    }
    if (lastLine) response.write(`data: ${lastLine}\n\n`);
  } catch (error) {
    response.write(`event: error\ndata: ${JSON.stringify(errorEvent(error))}\n\n`);
  } finally {
    clearInterval(keepAlive);
    response.end();
    await events.return();
  }
}
