import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { namedVersion } from "../a2a/call.js";
import { jsonRpcRoute } from "../a2a/json-rpc.js";
import { restRoutes } from "../a2a/rest.js";
import type { Site } from "../served-agent.js";

/** For the paths that are added from here on. A wildcard would take those of an app that the agent is mounted in. */
function answerPreflights(app: FastifyInstance): void {
  const paths = new Set<string>();
  app.addHook("onRoute", ({ routePath }) => {
    const path = routePath || "/";
    if (paths.has(path)) return;
    paths.add(path);
    // The guard answers a preflight from an allowed origin before this does.
    app.options(path, (_request, reply) => reply.code(204).send());
  });
}

/** Adds every route of the A2A port to `app`, which must be a scope of its own. */
export function addRoutes(app: FastifyInstance, site: Site): void {
  site.door.guard(app);
  answerPreflights(app);

  const card = (request: FastifyRequest, reply: FastifyReply) => {
    const { json, etag } = site.card.serialized(namedVersion(request) === "1.0" ? "1.0" : "both");
    reply.headers({
      etag,
      "cache-control": "public, max-age=60",
      "last-modified": site.card.loadedAt,
      vary: "A2A-Version, Origin",
    });
    return request.headers["if-none-match"]?.includes(etag)
      ? reply.code(304).send()
      : reply.type("application/json").send(json);
  };
  app.get("/.well-known/agent-card.json", card);
  app.get("/.well-known/agent.json", card);

  for (const path of ["/ping", "/bat/ping"])
    app.get(path, (_request, reply) => reply.type("application/json").send('"pong"'));
  app.get("/healthz", async () => ({ status: "ok" }));
  app.get("/readyz", async (_request, reply) => {
    const ready = await site.started?.tasks.isReady();
    return reply.code(ready ? 200 : 503).send({ status: ready ? "ready" : "not ready" });
  });

  app.get("/metrics", { onRequest: site.door.identify }, async (_request, reply) =>
    reply.type(site.metrics.contentType).send(await site.metrics.scrape(site.started?.tasks.book.store)),
  );

  app.get("/bradk/graph", { onRequest: site.door.identify }, async (_request, reply) =>
    site.isDev() ? { mermaid: await (await site.agent).runner.drawMermaid() } : reply.callNotFound(),
  );
  jsonRpcRoute(app, site);
  restRoutes(app, site);
}
