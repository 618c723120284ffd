import { type AgentConfig, BradkError, type Logger } from "@bradk/core";
import { ownerOf, type Sender } from "@bradk/core/runtime";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Address } from "./address.js";
import { type Authenticate, authenticator } from "./auth.js";
import { acceptOnlyJson, translateBodyError } from "./body.js";
import { HeldBytes } from "./held-bytes.js";
import { originGuard } from "./origin-guard.js";
import { rateLimit } from "./rate-limit.js";
import { type Refusal, refusalOf, refuse, rpcError } from "./refusal.js";
import { Roles } from "./roles.js";

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;

/** The W3C trace context in headers or in MCP's `_meta`, if it is well formed. */
export function traceIn({ traceparent, tracestate }: Record<string, unknown>): Sender["trace"] {
  if (typeof traceparent !== "string" || !TRACEPARENT.test(traceparent)) return undefined;
  return typeof tracestate === "string" && /^[\x20-\x7e]{1,512}$/.test(tracestate)
    ? { traceparent, tracestate }
    : { traceparent };
}

const OUTAGE_LOG_MS = 60_000;

/** Logs why requests get 503: the agent is full, or its store or token keys are out of reach. Each once a minute. */
function outageLog(logger: Logger): (error: unknown) => void {
  const quietUntil = new Map<string, number>();
  return (err) => {
    if (!BradkError.is(err) || !["store_unavailable", "auth_unavailable", "overloaded"].includes(err.code)) return;
    const cause = err.code === "overloaded" ? err.message : err.code;
    if (performance.now() < (quietUntil.get(cause) ?? 0)) return;
    quietUntil.set(cause, performance.now() + OUTAGE_LOG_MS);
    logger.warn({ err }, `Requests are being refused with ${err.code}.`);
  };
}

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

export type RequestGuards = Awaited<ReturnType<typeof requestGuards>>;

/** What every request passes, on A2A and MCP alike. */
export async function requestGuards({ settings, logger }: AgentConfig, address: Address, hook?: Authenticate) {
  const roles = new Roles(settings.auth, hook !== undefined);
  const authenticate = await authenticator(settings, hook, roles, logger);
  const authenticates = authenticate !== undefined;
  const localOnly = !authenticates && !settings.openOnPurpose;
  const checkOrigin = originGuard(settings, address, authenticates, localOnly);
  const { requestsPerMinute } = settings.limits;
  const count = rateLimit(requestsPerMinute, `Too many requests (requests-per-minute is ${requestsPerMinute}).`);
  const logOutage = outageLog(logger);
  const senders = new WeakMap<FastifyRequest, Sender>();
  const heldBytes = new HeldBytes(settings.limits, (request) => ownerOf(senders.get(request) ?? {}));
  return {
    authenticates,
    /** Whether the agent has neither auth nor `auth: none`, and so may be reached from this machine alone. */
    localOnly,
    heldBytes,
    roles,

    /** Gives the routes of `app` the Host and Origin checks, preflights, the JSON parser, and errors as JSON-RPC. */
    protect(app: FastifyInstance): void {
      acceptOnlyJson(app, settings.limits);
      app.addHook("onRequest", checkOrigin);
      app.addHook("preParsing", (request, reply, body, done) => done(null, heldBytes.counted(request, reply, body)));
      answerPreflights(app);
      // JSON-RPC reports a bad request in the body of a 200.
      app.setErrorHandler(this.errorHandler(rpcError, 200));
    },

    /** A route's `onRequest` hook: authenticates and counts the request, before its body is read. */
    async identify(request: FastifyRequest): Promise<void> {
      const { headers } = request;
      const identity: Sender = authenticate
        ? await authenticate(headers, request.ip)
        : { byIdOnly: !address.isLocal() };
      await count(ownerOf(identity) || request.ip);
      senders.set(request, { ...identity, credential: headers.authorization, trace: traceIn(headers) });
    },

    /** Who `identify` found. */
    senderOf(request: FastifyRequest): Sender {
      const sender = senders.get(request);
      if (!sender) throw new Error(`The route ${request.routeOptions.url} does not identify its caller.`);
      return sender;
    },

    /** A Fastify error handler that answers with `bodyOf` the refusal. */
    errorHandler(bodyOf: (refusal: Refusal) => object, badRequestStatus = 400) {
      return (error: unknown, _request: FastifyRequest, reply: FastifyReply) => {
        const refusal = this.refusalOf(error);
        return refuse(reply, refusal, refusal.status === 400 ? badRequestStatus : refusal.status).send(bodyOf(refusal));
      };
    },

    refusalOf(error: unknown): Refusal {
      logOutage(error);
      return refusalOf(translateBodyError(error, settings.limits), logger);
    },
  };
}
