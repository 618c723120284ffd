import { BradkError } from "@bradk/core";
import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import { sendEventStream } from "../../http/event-stream.js";
import { detailsOf, type Refusal } from "../../http/refusal.js";
import type { ProtocolDeps } from "../deps.js";
import { callOf, requestedVersion } from "./call.js";
import { dispatcher } from "./dispatch.js";

const CONFIGS = "/tasks/:taskId/pushNotificationConfigs";

/** Each route, and the method that it is. The router reads `::` as one colon. */
const ROUTES: [verb: HTTPMethods | HTTPMethods[], url: string, method: string][] = [
  ["POST", "/message::send", "SendMessage"],
  ["POST", "/message::stream", "SendStreamingMessage"],
  ["GET", "/tasks", "ListTasks"],
  ["GET", "/tasks/:id", "GetTask"],
  ["POST", "/tasks/:id(^[^:]+)::cancel", "CancelTask"],
  [["GET", "POST"], "/tasks/:id(^[^:]+)::subscribe", "SubscribeToTask"],
  ["POST", CONFIGS, "CreateTaskPushNotificationConfig"],
  ["GET", CONFIGS, "ListTaskPushNotificationConfigs"],
  ["GET", `${CONFIGS}/:id`, "GetTaskPushNotificationConfig"],
  ["DELETE", `${CONFIGS}/:id`, "DeleteTaskPushNotificationConfig"],
  ["GET", "/extendedAgentCard", "GetExtendedAgentCard"],
];

const STATUS_NAMES: Record<number, string> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  503: "UNAVAILABLE",
};

/** A refusal as a `google.rpc.Status`. */
function restError(refusal: Refusal) {
  const { status: code, message, reason } = refusal;
  const isBadArgument = /^(?:INVALID_|TOO_LARGE|CONTENT_TYPE_)/.test(reason);
  const status = STATUS_NAMES[code] ?? (isBadArgument ? "INVALID_ARGUMENT" : "FAILED_PRECONDITION");
  return { error: { code, status, message, details: detailsOf(refusal) } };
}

/** The path's fields win over the body's or the query's. */
function paramsOf({ method, body = {}, query, params }: FastifyRequest): object {
  const fields = method === "POST" ? body : query;
  if (typeof fields !== "object" || fields === null || Array.isArray(fields))
    throw new BradkError("invalid_request", "The body must be a JSON object.");
  return { ...fields, ...Object(params) };
}

/** Serves the HTTP+JSON binding of 1.0. */
export function restRoutes(app: FastifyInstance, deps: ProtocolDeps): void {
  const { guards, limits } = deps;
  const dispatch = dispatcher(deps);

  async function answer(method: string, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    if (requestedVersion(request) === "0.3")
      throw new BradkError("unsupported_version", "HTTP+JSON is served for A2A 1.0 only. For 0.3, use JSON-RPC.");
    const call = callOf(deps, request, reply, "1.0");
    const response = await dispatch(call, method, paramsOf(request));
    if (!(Symbol.asyncIterator in response)) return response.result ?? {};
    return sendEventStream(reply, response, {
      signal: call.signal,
      wrap: ({ result }) => result,
      keepAliveMs: limits.keepAlive * 1000,
      errorEvent: (error) => restError(guards.refusalOf(error)),
    });
  }

  for (const [verb, url, method] of ROUTES) {
    app.route({
      method: verb,
      url,
      exposeHeadRoute: false,
      onRequest: guards.identify,
      handler: (request, reply) => answer(method, request, reply),
      errorHandler: guards.errorHandler(restError),
    });
  }
}
