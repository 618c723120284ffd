import type { FastifyInstance } from "fastify";
import type { RequestGuards } from "../../http/request-guards.js";
import type { Metrics } from "../../observability/metrics.js";

/** What the operator's routes work with. */
export interface OperatorDeps {
  guards: RequestGuards;
  isReady(): Promise<boolean>;
  metrics: Metrics;
  /** The graph's shape, or undefined if callers may not see it. */
  drawGraph(): Promise<object | undefined>;
}

/** Adds the probes, the metrics and the routes under /bradk. */
export function addOperatorRoutes(app: FastifyInstance, { guards, isReady, metrics, drawGraph }: OperatorDeps): void {
  for (const path of ["/ping", "/bat/ping"])
    app.get(path, (_request, reply) => reply.type("application/json").send('"pong"'));
  app.get("/healthz", async () => ({ status: "ok" }));
  app.get("/readyz", async (_request, reply) =>
    (await isReady()) ? { status: "ready" } : reply.code(503).send({ status: "not ready" }),
  );

  app.get("/metrics", { onRequest: guards.identify }, async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.scrape()),
  );

  app.get("/bradk/graph", { onRequest: guards.identify }, async (_request, reply) => {
    return (await drawGraph()) ?? reply.callNotFound();
  });
}
