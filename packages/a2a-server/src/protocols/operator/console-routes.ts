import { importOptional } from "@bradk/core/runtime";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { ProtocolDeps } from "../deps.js";

/**
 * Serves @bradk/console at /bradk/console. Its files hold no data, so they need no credential. All its links are
 * relative, so it works under a prefix that only a proxy knows of.
 */
export async function addConsoleRoutes(app: FastifyInstance, _deps: ProtocolDeps): Promise<void> {
  const { loadPage } = await importOptional("@bradk/console", () => import("@bradk/console"));
  const { document, assets } = await loadPage("console");
  // With a slash at the end, those links would lead one level too deep.
  const hasSlash = ({ url }: FastifyRequest) => /^[^?]*\/(\?|$)/.test(url);
  const dropSlash = (reply: FastifyReply) => reply.redirect("../console", 308);

  app.get("/bradk/console", (request, reply) =>
    hasSlash(request) ? dropSlash(reply) : reply.headers(document.headers).send(document.body),
  );
  app.get<{ Params: { name: string } }>("/bradk/console/:name", ({ params: { name } }, reply) => {
    if (name === "") return dropSlash(reply);
    const file = assets.get(name);
    return file ? reply.headers(file.headers).send(file.body) : reply.callNotFound();
  });
}
