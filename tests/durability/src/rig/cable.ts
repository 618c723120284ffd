import { connect, createServer, type Socket } from "node:net";
import { listen } from "./listen.js";

/** The network between a replica and Postgres, which a test can cut or freeze. */
export class Cable {
  /** The database's URL by way of this cable. */
  url = "";
  #cut = false;
  #held: { to: "server" | "both" | "client"; actions: (() => void)[] } | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (client) => {
    if (this.#cut) return void client.destroy();
    const server = connect({ port: Number(this.target.port || 5432), host: this.target.hostname, noDelay: true });
    this.#join(client, server, "server");
    this.#join(server, client, "client");
  });

  constructor(private readonly target: URL) {}

  async start(): Promise<this> {
    const url = new URL(this.target);
    url.host = `127.0.0.1:${await listen(this.#server)}`;
    this.url = url.href;
    return this;
  }

  /** Drops every connection and refuses new ones, as a database that is down does. */
  cut(): void {
    this.#cut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Keeps connections open but lets nothing through, as a frozen process does. */
  freeze(to: "server" | "both" | "client" = "both"): void {
    this.#held = { to, actions: this.#held?.actions ?? [] };
  }

  mend(): void {
    const actions = this.#held?.actions ?? [];
    this.#cut = false;
    this.#held = undefined;
    for (const action of actions) action();
  }

  close(): void {
    this.cut();
    this.#server.close();
  }

  #join(from: Socket, to: Socket, side: "server" | "client"): void {
    const pass = (action: () => void) =>
      this.#held?.to === side || this.#held?.to === "both" ? this.#held.actions.push(action) : action();
    this.#sockets.add(from);
    from.on("error", () => {});
    from.on("data", (chunk) => pass(() => to.write(chunk)));
    from.on("close", () => {
      this.#sockets.delete(from);
      pass(() => to.end());
    });
  }
}
