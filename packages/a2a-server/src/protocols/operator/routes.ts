import type { HealthBoard } from "@bradk/core/runtime";
import type { FastifyInstance } from "fastify";
import type { RequestGuards } from "../../http/request-guards.js";
import type { Metrics } from "../../observability/metrics.js";

/** What the operator's routes work with. */
export interface OperatorDeps {
  guards: RequestGuards;
  isReady(): Promise<boolean>;
  health: HealthBoard;
  metrics: Metrics;
  /** The graph's shape, or undefined if callers may not see it. */
  drawGraph(): Promise<object | undefined>;
}

/** Adds the probes, the metrics and the routes under /bradk. */
export function addOperatorRoutes(app: FastifyInstance, deps: OperatorDeps): void {
  const { guards, isReady, health, metrics, drawGraph } = deps;
  for (const path of ["/ping", "/bat/ping"])
    app.get(path, (_request, reply) => reply.type("application/json").send('"pong"'));
  app.get("/healthz", async () => ({ status: "ok" }));
  app.get("/readyz", async (_request, reply) => {
    const [ready, all] = await Promise.all([isReady(), health.read()]);
    // Anyone may read this, so it has no address and no cause. Nor does it decide the status code: another replica
    // has the same dependencies, and this one can still answer for its tasks.
    const dependencies = all.map(({ kind, name, status, checkedAt }) => ({
      kind,
      name,
      status,
      checked_at: checkedAt ? new Date(checkedAt).toISOString() : null,
    }));
    return reply.code(ready ? 200 : 503).send({ status: ready ? "ready" : "not ready", dependencies });
  });

  app.get("/metrics", { onRequest: guards.identify }, async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.scrape()),
  );

  app.get("/bradk/graph", { onRequest: guards.identify }, async (_request, reply) => {
    return (await drawGraph()) ?? reply.callNotFound();
  });
}
