import { BradkError } from "@bradk/core";
import type { Sender } from "@bradk/core/runtime";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import type { FastifyReply, FastifyRequest } from "fastify";
import { hangUpSignal } from "../../http/event-stream.js";
import type { ProtocolDeps } from "../deps.js";

/** The versions of A2A that are served. */
export type Version = "0.3" | "1.0";

/** One HTTP request to an A2A route. */
export interface A2ACall {
  sender: Sender;
  version: Version;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
  /** See `HeldBytes.hold`. */
  hold(bytes: number): BradkError | undefined;
  userAgent?: string;
  /** The URIs that the request's headers name. */
  extensions: string[];
  /** Whether the caller asked for the team extension by header. */
  team: boolean;
  /** Whether the caller gets to see nodes and calls, which only dev mode allows. */
  inspect: boolean;
}

const EXTENSION_HEADERS = ["a2a-extensions", "x-a2a-extensions"];

/** The version that a request names, without its patch number. */
export function namedVersion({ headers, query }: FastifyRequest): string | undefined {
  const named = headers["a2a-version"] ?? Reflect.get(Object(query), "A2A-Version");
  return typeof named === "string" && named.trim() ? named.trim().split(".").slice(0, 2).join(".") : undefined;
}

/** As `namedVersion`, but one that is not served is an error. */
export function requestedVersion(request: FastifyRequest): Version | undefined {
  const version = namedVersion(request);
  if (version === undefined || version === "0.3" || version === "1.0") return version;
  throw new BradkError("unsupported_version", "That A2A-Version is not served. Use 1.0 or 0.3.");
}

/** What the handler needs to know about a request, whichever binding it came by. */
export function callOf(deps: ProtocolDeps, request: FastifyRequest, reply: FastifyReply, version: Version): A2ACall {
  const header = EXTENSION_HEADERS.find((name) => request.headers[name]?.includes(TEAM_EXTENSION));
  if (header) reply.header(header, TEAM_EXTENSION);
  return {
    sender: deps.guards.senderOf(request),
    version,
    signal: hangUpSignal(reply.raw),
    hold: (bytes) => deps.guards.heldBytes.hold(reply, bytes),
    userAgent: request.headers["user-agent"],
    extensions: EXTENSION_HEADERS.flatMap((name) => String(request.headers[name] ?? "").match(/[^\s,]+/g) ?? []),
    team: header !== undefined,
    inspect: deps.isDev() && request.headers["bradk-inspect"] !== undefined,
  };
}
