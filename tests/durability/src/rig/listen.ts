import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";

/** Listens on a free port of loopback, and returns it. */
export async function listen(server: Server): Promise<number> {
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  // A TCP server's address is never a string.
  return (server.address() as AddressInfo).port;
}
