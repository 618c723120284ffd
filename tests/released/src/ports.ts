import { Server, Socket } from "node:net";

const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

/** Options of `redirectPorts`. */
export interface PortOptions {
  /** For each loopback port that a program may connect to, the port that it reaches. */
  routes: Map<number, number>;
  /** Told of each server, with the port that it asked for and the port that it has. */
  onListening?(asked: number, port: number): void;
}

/**
 * Keeps this process off fixed ports, until the returned function is called. A server that asks for one gets a free
 * port, which is added to `routes`. A connection follows `routes`, and fails if it has none.
 */
export function redirectPorts({ routes, onListening }: PortOptions): () => void {
  const { listen } = Server.prototype;
  const { connect } = Socket.prototype;

  Server.prototype.listen = function (this: Server, ...args: unknown[]) {
    const [{ port: asked = 0, ...options }, callbacks] = readArguments(args);
    this.prependOnceListener("listening", () => {
      const { port } = Object(this.address());
      routes.set(port, port);
      onListening?.(asked, port);
    });
    // A server on localhost binds the port that it got a second time, for IPv6.
    const port = routes.get(asked) === asked ? asked : 0;
    return Reflect.apply(listen, this, [{ ...options, port }, ...callbacks]);
  };

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    // `net.connect` passes its arguments on as one array.
    const [options, callbacks] = readArguments(args.flat());
    const host = options.host ?? "localhost";
    const port = LOOPBACK.includes(host) && routes.get(Number(options.port));
    if (port) return Reflect.apply(connect, this, [{ ...options, host: "127.0.0.1", port }, ...callbacks]);
    const refusal = new Error(`The test has no server for ${options.path ?? `${host}:${options.port}`}. Add a route.`);
    process.nextTick(() => this.destroy(refusal));
    return Object.assign(this, { connecting: true });
  };

  return () => {
    Server.prototype.listen = listen;
    Socket.prototype.connect = connect;
  };
}

/** The arguments of `listen` or `connect`, which start with an object or with a port and a host. */
function readArguments(args: unknown[]): [{ port?: number; host?: string; path?: string }, unknown[]] {
  const [first, second] = args;
  const host = typeof second === "string" ? second : undefined;
  const options = typeof first === "object" ? { ...first } : { port: Number(first), host };
  return [options, args.filter((argument) => typeof argument === "function")];
}
