import { once } from "node:events";
import type { ServerResponse } from "node:http";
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
}

/**
 * Sends `events` as server-sent events. An error before the first is thrown, so that it gets a
 * plain response; a later one becomes the last event, through `errorEvent`.
 */
export async function sendEventStream<Event>(
  reply: FastifyReply,
  events: AsyncGenerator<Event, void, undefined>,
  { signal, keepAliveMs, wrap, errorEvent }: StreamOptions<Event>,
): Promise<void> {
  let next = await events.next();
  const response = takeOver(reply);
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
  } catch (error) {
    response.write(`event: error\ndata: ${JSON.stringify(errorEvent(error))}\n\n`);
  } finally {
    clearInterval(keepAlive);
    response.end();
    await events.return();
  }
}
