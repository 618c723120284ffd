import { createServer, request as forward } from "node:http";
import { pipeline } from "node:stream";
import { listen } from "./listen.js";

/** A plain round-robin balancer. It knows nothing of health: a request for a dead replica gets a 502. */
export class Balancer {
  url = "";
  #next = 0;
  readonly #server = createServer((request, response) => {
    const fail = () => (response.headersSent ? response.destroy() : response.writeHead(502).end());
    const target = this.targets[this.#next++ % this.targets.length];
    if (!target) return void fail();
    const { method, headers } = request;
    const upstream = forward(new URL(request.url ?? "", target), { method, headers, agent: false }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    response.on("close", () => upstream.destroy());
    request.pipe(upstream.on("error", fail));
  });

  /** An undefined target is a replica that is down. */
  constructor(public targets: (string | undefined)[]) {}

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listen(this.#server)}`;
    return this;
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
