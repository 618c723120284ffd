import { isLegacyJsonRpcMethod, isV1JsonRpcMethod } from "@a2a-js/sdk/compat/v0_3";
import { BradkError } from "@bradk/core";
import {
  EVENT_METHOD,
  eventParams,
  FIND_METHOD,
  findParams,
  GRANT_METHOD,
  TIMELINE_METHOD,
  timelineParams,
} from "@bradk/core/spi";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { sendEventStream } from "../../http/event-stream.js";
import { refuse, rpcError } from "../../http/refusal.js";
import type { ProtocolDeps } from "../deps.js";
import { callOf, requestedVersion, type Version } from "./call.js";
import { type Answer, type Dispatch, dispatcher } from "./dispatch.js";
import { grantParams, parseParams } from "./params.js";

const requestId = z.union([z.string(), z.int(), z.null()]);
const envelope = z.object({
  jsonrpc: z.literal("2.0"),
  id: requestId.default(null),
  method: z.string(),
  params: z.unknown().optional(),
});

/** These statuses are for proxies and clients to act on. Every other error is in the body of a 200. */
const HTTP_STATUSES = [401, 403, 429, 503];

const isTeamMethod = (method: string) => [GRANT_METHOD, FIND_METHOD, EVENT_METHOD, TIMELINE_METHOD].includes(method);

/** Serves both versions' JSON-RPC at `/`. */
export function jsonRpcRoute(app: FastifyInstance, deps: ProtocolDeps): void {
  const { guards, limits, tasks } = deps;
  const keepAliveMs = limits.keepAlive * 1000;
  const dispatch = dispatcher(deps);

  const teamMethod: Dispatch = async ({ sender }, method, params) => {
    if (method === FIND_METHOD)
      return { result: { task_id: await (await tasks).find(sender, parseParams(findParams, params).message_id) } };
    if (method === TIMELINE_METHOD) {
      const { task_id, content } = parseParams(timelineParams, params);
      return { result: await (await tasks).timeline(sender, task_id, { content, isForAgent: true }) };
    }
    if (method === EVENT_METHOD) {
      const { task_id, ...event } = parseParams(eventParams, params);
      await (await tasks).sendEvent(sender, task_id, event);
      return { result: {} };
    }
    const { id, share } = parseParams(grantParams, params);
    await (await tasks).grant(sender, id, share);
    return { result: {} };
  };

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
    const call = callOf(deps, request, reply, version);
    const response = await (isTeamMethod(method) ? teamMethod : dispatch)(call, method, params);
    const wrap = ({ result }: Answer) => ({ jsonrpc: "2.0", id, result: withFinal(result) });
    if (!(Symbol.asyncIterator in response)) return wrap(response);
    const errorEvent = (error: unknown) => rpcError(guards.refusalOf(error), id);
    return sendEventStream(reply, response, { signal: call.signal, wrap, keepAliveMs, errorEvent });
  }

  app.post("/", { onRequest: guards.identify }, (request, reply) =>
    answer(request, reply).catch((error) => {
      const refusal = guards.refusalOf(error);
      const id = requestId.safeParse(Reflect.get(Object(request.body), "id")).data;
      // A caller who may not do one thing to one task has no reason to give up its credential.
      if (HTTP_STATUSES.includes(refusal.status) && refusal.code !== "not_allowed")
        return refuse(reply, refusal).send(rpcError(refusal, id));
      refuse(reply, refusal, 200);
      if (!readsOnlyEvents(request)) return reply.send(rpcError(refusal, id));
      return reply.type("text/event-stream").send(`event: error\ndata: ${JSON.stringify(rpcError(refusal, id))}\n\n`);
    }),
  );
}

/** The SDK leaves `final` false on a 0.3 status that waits for a reply, though the stream ends there. */
function withFinal(result: unknown): unknown {
  const { kind, status } = Object(result);
  return kind === "status-update" && status.state.endsWith("-required") ? { ...Object(result), final: true } : result;
}

/** The 0.3 Python client takes anything but events for a broken stream, and so would never show why it was refused. */
function readsOnlyEvents({ headers, body }: FastifyRequest): boolean {
  const method = Reflect.get(Object(body), "method");
  return ["message/stream", "tasks/resubscribe"].includes(method) && headers.accept === "text/event-stream";
}

/** With no header a method's name tells its version. */
function versionOf(method: string, requested: Version | undefined): Version {
  if (isTeamMethod(method)) return requested ?? "1.0";
  const own = isV1JsonRpcMethod(method) ? "1.0" : isLegacyJsonRpcMethod(method) ? "0.3" : undefined;
  if (own && own === (requested ?? own)) return own;
  const hint = own ? ` in A2A ${requested}; it belongs to ${own}` : "";
  throw new BradkError("unknown_method", `There is no method ${JSON.stringify(method.slice(0, 100))}${hint}.`);
}
