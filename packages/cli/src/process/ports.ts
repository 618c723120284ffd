import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";

/** The port that someone chose with `setting`, if they did, and the one to try otherwise. */
export interface PortChoice {
  chosen: number | undefined;
  usual: number;
  setting: string;
}

/** Listens on loopback and returns the port. If the usual one is taken any other will do; a chosen one must be free. */
export async function listenOnLoopback(server: Server, { chosen, usual, setting }: PortChoice): Promise<number> {
  const listen = (port: number) => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(chosen ?? usual).catch((cause) => {
    if (chosen === undefined) return listen(0);
    const problem = cause.code === "EADDRINUSE" ? "is in use" : `cannot be used (${messageOf(cause)})`;
    throw new BradkError("listen_failed", `Port ${chosen} ${problem}. Free it, or choose another with ${setting}.`);
  });
  return (server.address() as AddressInfo).port; // a TCP server that is listening has one
}

/** A port that is free now, for another process to listen on. */
export async function freePort(choice: PortChoice): Promise<number> {
  const [port = 0] = (await freePorts(new Map([["", choice]]))).values();
  return port;
}

/** As `freePort` for several processes, no two of which get the same port. */
export async function freePorts(choices: Map<string, PortChoice>): Promise<Map<string, number>> {
  const ports = new Map<string, number>();
  const servers: Server[] = [];
  // The chosen ones first, so that no other takes one of them as its usual port.
  const chosenFirst = [...choices].sort(([, one], [, other]) => Number(!one.chosen) - Number(!other.chosen));
  try {
    for (const [name, choice] of chosenFirst) {
      const server = createServer((socket) => socket.destroy());
      ports.set(name, await listenOnLoopback(server, choice));
      servers.push(server);
    }
    return ports;
  } finally {
    await Promise.all(servers.map((server) => once(server.close(), "close")));
  }
}
