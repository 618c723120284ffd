import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { ProtocolDeps } from "../deps.js";
import { namedVersion } from "./call.js";
import { jsonRpcRoute } from "./json-rpc.js";
import { restRoutes } from "./rest.js";

/** Adds the card, and the JSON-RPC and HTTP+JSON bindings. */
export function addA2ARoutes(app: FastifyInstance, deps: ProtocolDeps): void {
  const { card } = deps;
  const sendCard = (request: FastifyRequest, reply: FastifyReply) => {
    const { json, etag } = card.serialized(namedVersion(request) === "1.0" ? "1.0" : "both");
    reply.headers({
      etag,
      "cache-control": card.isPending ? "no-store" : "public, max-age=60",
      "last-modified": card.loadedAt,
      vary: "A2A-Version, Origin",
    });
    return request.headers["if-none-match"]?.includes(etag)
      ? reply.code(304).send()
      : reply.type("application/json").send(json);
  };
  app.get("/.well-known/agent-card.json", sendCard);
  app.get("/.well-known/agent.json", sendCard);
  jsonRpcRoute(app, deps);
  restRoutes(app, deps);
}
