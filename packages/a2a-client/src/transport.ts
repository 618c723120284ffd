import { AgentCard } from "@a2a-js/sdk";
import { JsonRpcTransportFactory, RestTransportFactory, type Transport } from "@a2a-js/sdk/client";
import { redactorOf } from "@bradk/core/spi";
import { z } from "zod";
import type { Discovery } from "./card.js";

/** One way to reach an agent. */
export interface Route extends Pick<Discovery, "binding" | "version"> {
  endpoint: URL;
}

/** The SDK's transport for a route. Making one costs next to nothing. */
export function transportFor({ endpoint, binding, version }: Route, fetchImpl: typeof fetch): Promise<Transport> {
  const Factory = binding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
  // The SDK appends REST paths to the address, so a query has to be put back after them.
  const url = endpoint.origin + endpoint.pathname;
  const withQuery: typeof fetch = (input, init) => {
    const address = new URL(String(input));
    address.search = [address.search.slice(1), endpoint.search.slice(1)].filter(Boolean).join("&");
    return fetchImpl(address, init);
  };
  const card = AgentCard.fromJSON({
    supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: version }],
  });
  return new Factory({ fetchImpl: withQuery, legacyCompat: { enabled: true } }).create(url, card);
}

/** An error that the agent itself answered with. */
export interface Refusal {
  kind: "not_found" | "not_cancelable" | "unsupported" | "other";
  message: string;
  /** A bradk agent's error code. */
  code?: string;
  /** Whether it may mean that the agent speaks the other version. */
  isOfVersion: boolean;
  /** False for what may be any web server's 404. */
  isA2A: boolean;
}

const coded = z.object({ code: z.string() });
const detail = z.union([coded, z.object({ metadata: coded }).transform(({ metadata }) => metadata)]);
const MAX_MESSAGE_CHARS = 2000;
/** Invalid request, method not found, and version not supported. */
const OF_ANOTHER_VERSION: unknown[] = [-32600, -32601, -32009];

/** Undefined for an error of any other origin, such as a response that could not be decoded. */
export function refusalOf(thrown: unknown): Refusal | undefined {
  // The SDK wraps an error that came as a stream's event. Each of its entry points has its own copy of the classes.
  const error = [thrown, thrown instanceof Error && thrown.cause].find(
    (candidate): candidate is Error => candidate instanceof Error && "transport" in candidate,
  );
  if (!error) return undefined;
  const field = (name: string): unknown => Reflect.get(error, name);
  const unsupported = error.name === "UnsupportedOperationError" || field("envelopeCode") === -32601;
  const notFound = error.name === "TaskNotFoundError" || field("statusCode") === 404;
  const known = error.name === "TaskNotCancelableError" ? "not_cancelable" : "other";
  const details = [field("data"), field("metadata")].flat();
  return {
    kind: notFound ? "not_found" : unsupported ? "unsupported" : known,
    // Before the cut, which could leave half a secret.
    message: redactorOf().text(error.message).slice(0, MAX_MESSAGE_CHARS),
    code:
      details.map((item) => detail.safeParse(item).data?.code).find(Boolean) ??
      (error.name === "ContentTypeNotSupportedError" ? "unsupported_part" : undefined),
    isA2A: field("envelopeCode") !== undefined || error.name === "TaskNotFoundError",
    isOfVersion: OF_ANOTHER_VERSION.includes(field("envelopeCode")) || error.name === "VersionNotSupportedError",
  };
}
