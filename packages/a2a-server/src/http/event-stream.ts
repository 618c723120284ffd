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

function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => response.destroy(), STALL_MS);
    const done = () => {
      clearTimeout(timer);
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
  });
}

/**
 * Sends `events` as server-sent events. An error before the first is thrown, so that it gets a
 * plain response; a later one becomes the last event, through `errorEvent`.
 */
export async function sendEventStream(
  reply: FastifyReply,
  events: AsyncGenerator<object, void, undefined>,
  options: { keepAliveMs: number; wrap?(event: object): object; errorEvent(error: unknown): unknown },
): Promise<void> {
  let next = await events.next();
  const response = takeOver(reply);
  response.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
  const keepAlive = setInterval(
    () => response.writableNeedDrain || response.write(": keep-alive\n\n"),
    options.keepAliveMs,
  );
  try {
    for (; !next.done && !response.destroyed; next = await events.next()) {
      if (
        !response.write(`data: ${JSON.stringify(options.wrap?.(next.value) ?? next.value)}\n\n`) &&
        !response.destroyed
      )
        await drained(response);
    }
  } catch (error) {
    response.write(`event: error\ndata: ${JSON.stringify(options.errorEvent(error))}\n\n`);
  } finally {
    clearInterval(keepAlive);
    response.end();
    await events.return();
  }
}
