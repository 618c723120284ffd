import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

/**
 * Serves on a loopback port, by default a free one. A handler that rejects drops its connection, `close` drops them
 * all, and `listen` starts again on the same port.
 */
export async function listenOnLoopback(
  handle: (request: IncomingMessage, response: ServerResponse) => Promise<unknown>,
  wantedPort = 0,
) {
  const server = createServer((request, response) => void handle(request, response).catch(() => response.destroy()));
  // Closing idle sockets would race with a slow client's next request.
  server.keepAliveTimeout = 0;
  const listenOn = (port: number) => once(server.listen({ port, host: "127.0.0.1", backlog: 4096 }), "listening");
  await listenOn(wantedPort);
  // A TCP server's address is never a string.
  const { port } = server.address() as AddressInfo;
  const close = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  return { url: `http://127.0.0.1:${port}`, close, listen: () => listenOn(port) };
}

/** The header of a JSON body. */
export const JSON_TYPE = { "content-type": "application/json" };

/** A request's headers, each as one string. */
export function plainHeaders(headers: IncomingHttpHeaders = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
}

/** A server-sent event. Data that is not a string is written as JSON. */
export function sse(data: unknown, event?: string): string {
  const lines = typeof data === "string" ? data.replaceAll("\n", "\ndata: ") : JSON.stringify(data);
  return `${event ? `event: ${event}\n` : ""}data: ${lines}\n\n`;
}
