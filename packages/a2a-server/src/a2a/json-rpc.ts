import { isLegacyJsonRpcMethod, isV1JsonRpcMethod } from "@a2a-js/sdk/compat/v0_3";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { BradkError } from "@bradk/core";
import { GRANT_METHOD } from "@bradk/core/spi";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { sendEventStream } from "../http/event-stream.js";
import { refuse, rpcError } from "../http/refusal.js";
import type { Site } from "../served-agent.js";
import { callOf, requestedVersion } from "./call.js";
import { grantParams, paramSchemas, parseParams } from "./params.js";
import { RequestHandler, type Version } from "./request-handler.js";

const requestId = z.union([z.string(), z.int(), z.null()]);
const envelope = z.object({
  jsonrpc: z.literal("2.0"),
  id: requestId.default(null),
  method: z.string(),
  params: z.unknown().optional(),
});

/** These statuses are for proxies and clients to act on. Every other error is in the body of a 200. */
const HTTP_STATUSES = [401, 403, 429, 503];

/** Serves both versions' JSON-RPC at `/`. */
export function jsonRpcRoute(app: FastifyInstance, site: Site): void {
  const { limits } = site.config.settings;
  const schemas = paramSchemas(limits);

  async function answer(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const parsed = envelope.safeParse(request.body);
    if (request.body === undefined) throw new BradkError("invalid_json", "The body is empty.");
    if (!parsed.success) {
      throw new BradkError(
        "invalid_request",
        'The body must be one JSON-RPC request, with jsonrpc "2.0", a method and an id.',
      );
    }
    const { id, method, params } = parsed.data;
    const version = versionOf(method, requestedVersion(request));
    const call = callOf(site, request, reply, version);
    const agent = await site.agent;
    if (method === GRANT_METHOD) {
      const grant = parseParams(grantParams, params);
      await agent.tasks.grant(call.sender, grant.id, grant.share);
      return { jsonrpc: "2.0", id, result: {} };
    }

    const checked = parseParams(schemas.get(method) ?? z.looseObject({}), params ?? {});
    const { handler, thrown } = spiedOn(new RequestHandler(agent, call));
    const transport =
      version === "1.0" ? new JsonRpcTransportHandler(handler) : new LegacyJsonRpcTransportHandler(handler);
    const response = await transport.handle(
      { jsonrpc: "2.0", id, method, params: checked },
      new ServerCallContext({ requestedVersion: version }),
    );
    if (!(Symbol.asyncIterator in response)) {
      if (thrown.length > 0) throw thrown[0];
      return response;
    }
    const errorEvent = (error: unknown) => rpcError(site.door.refusalOf(error), id);
    return sendEventStream(reply, version === "1.0" ? response : withFinal(response), {
      keepAliveMs: limits.keepAlive * 1000,
      errorEvent,
    });
  }

  app.post("/", { onRequest: site.door.identify, bodyLimit: limits.maxBodyBytes }, (request, reply) =>
    answer(request, reply).catch((error) => {
      const refusal = site.door.refusalOf(error);
      const id = requestId.safeParse(Reflect.get(Object(request.body), "id")).data;
      return refuse(reply, refusal, HTTP_STATUSES.includes(refusal.status) ? refusal.status : 200).send(
        rpcError(refusal, id),
      );
    }),
  );
}

/** With no header a method's name tells its version. */
function versionOf(method: string, requested: Version | undefined): Version {
  if (method === GRANT_METHOD) return requested ?? "1.0";
  const own = isV1JsonRpcMethod(method) ? "1.0" : isLegacyJsonRpcMethod(method) ? "0.3" : undefined;
  if (own && own === (requested ?? own)) return own;
  const hint = own ? ` in A2A ${requested}; it belongs to ${own}` : "";
  throw new BradkError("unknown_method", `There is no method ${JSON.stringify(method.slice(0, 100))}${hint}.`);
}

/** The SDK answers a thrown error with its text and no more, so the error itself is kept for us to answer. */
function spiedOn(target: RequestHandler): { handler: RequestHandler; thrown: unknown[] } {
  const thrown: unknown[] = [];
  const handler = new Proxy(target, {
    get:
      (_target, name) =>
      (...args: unknown[]) => {
        const result = Reflect.apply(Reflect.get(target, name), target, args);
        if (result instanceof Promise) result.catch((error) => thrown.push(error));
        return result;
      },
  });
  return { handler, thrown };
}

/** The SDK leaves `final` false on a 0.3 status that waits for a reply, though the stream ends there. */
async function* withFinal(events: AsyncGenerator<object, void, undefined>): AsyncGenerator<object, void, undefined> {
  for await (const event of events) {
    const result = Reflect.get(event, "result");
    if (result?.kind === "status-update" && result.status.state.endsWith("-required")) result.final = true;
    yield event;
  }
}
