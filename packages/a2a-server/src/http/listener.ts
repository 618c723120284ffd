import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";

/** The sockets of one port. */
export interface Listener {
  address(): AddressInfo;
  /** Lets responses that are under way end, briefly, and then closes every connection. */
  close(): Promise<void>;
}

const codeOf = (error: unknown) => (error instanceof Error && "code" in error ? error.code : undefined);
const NO_IPV6 = ["EADDRNOTAVAIL", "EAFNOSUPPORT"];

async function bind(handler: RequestListener, host: string | undefined, port: number): Promise<Server> {
  // Longer than the idle time-out of common load balancers, so that they close first.
  const server = createServer({ keepAliveTimeout: 72_000, keepAlive: true }, handler);
  await once(server.listen({ host, port, backlog: 4096 }), "listening");
  return server;
}

async function close(server: Server): Promise<void> {
  const idle = setInterval(() => server.closeIdleConnections(), 10);
  const force = setTimeout(() => server.closeAllConnections(), 1000);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(idle);
  clearTimeout(force);
}

/** Listens on `host`: both loopback addresses for `localhost`, every interface for undefined. `setting` names the port. */
export async function listen(
  handler: RequestListener,
  host: string | undefined,
  port: number,
  setting: string,
): Promise<Listener> {
  const servers: Server[] = [];
  try {
    const first = await bind(handler, host === "localhost" ? "127.0.0.1" : host, port);
    servers.push(first);
    const address = first.address() as AddressInfo; // a TCP server that is listening has one
    const second = host === "localhost" && (await bind(handler, "::1", address.port).catch(unlessNoIpv6));
    if (second) servers.push(second);
    return { address: () => address, close: async () => void (await Promise.all(servers.map(close))) };
  } catch (cause) {
    await Promise.all(servers.map(close));
    if (codeOf(cause) === "EADDRINUSE" && port === 0) return listen(handler, host, port, setting);
    const message =
      codeOf(cause) === "EADDRINUSE"
        ? `Port ${port} is in use. Stop what is using it, or set ${setting} to another port.`
        : `Cannot listen on ${host ?? "every interface"}, port ${port} (${messageOf(cause)}). Check HOST and ${setting}.`;
    throw new BradkError("listen_failed", message, { cause });
  }
}

function unlessNoIpv6(error: unknown): undefined {
  if (!NO_IPV6.includes(String(codeOf(error)))) throw error;
}
