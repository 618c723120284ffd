import { isIP } from "node:net";
import { BradkError, type Settings } from "@bradk/core";
import { invalidConfig } from "@bradk/core/runtime";
import type { FastifyReply, FastifyRequest } from "fastify";
import { type Address, isLoopback } from "./address.js";
import { openByAccident } from "./exposure.js";

const hostnameOf = (host: string) => (/[@/\\]/.test(host) ? undefined : URL.parse(`http://${host}`)?.hostname);

function originOf(text: string): string {
  if (text === "*") return text;
  const url = URL.parse(text);
  if (url && url.origin !== "null" && !url.host.includes("*")) return url.origin;
  throw invalidConfig(
    `allowed-origins has "${text}", which is not an origin. Write each in full, like https://app.example.com.`,
  );
}

function hostOf(text: string): string {
  const name = hostnameOf(text);
  if (name && !name.includes("*")) return name;
  throw invalidConfig(`allowed-hosts has "${text}", which is not a host. Write each in full, like agent.example.com.`);
}

/** A cluster probes and scrapes a pod by its address, which no config can know. Probes tell no secret, so any Host will do. */
function isMonitoring({ routeOptions: { url = "" } }: FastifyRequest, name: string): boolean {
  return /\/(healthz|readyz|ping)$/.test(url) || (url.endsWith("/metrics") && isIP(name.replace(/^\[|\]$/g, "")) > 0);
}

/**
 * Keeps web pages from driving the agent. The Origin check stops a page on another site. The Host check stops one that
 * has pointed its own name at the agent. Beyond loopback, auth stops that page already, and any name may be used.
 */
export function originGuard(settings: Settings, address: Address, authenticates: boolean, localOnly: boolean) {
  const { allowedHosts, allowedOrigins } = settings;
  const origins = new Set(allowedOrigins.map(originOf));
  const hosts = new Set(allowedHosts.map(hostOf));
  return async (request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply | undefined> => {
    const { host = "", origin } = request.headers;
    const local = address.isLocal();
    // A start refuses this, but the routes of a plugin can be handed to a server that it never sees.
    const { localAddress } = request.socket;
    if (localOnly && localAddress && !isLoopback(localAddress)) throw openByAccident(localAddress, "forbidden");
    if (local || !authenticates) {
      const name = hostnameOf(host) ?? "";
      const known = name && (isLoopback(name) || hosts.has(name) || name === new URL(address.url()).hostname);
      if (!known && (local || !isMonitoring(request, name))) {
        throw new BradkError("forbidden", "This Host is not allowed. Add it to allowed-hosts in the agent's config.");
      }
    }
    if (origin === undefined || origin === new URL(address.url()).origin || (local && origin === `http://${host}`))
      return undefined;
    if (!origins.has(origin) && !origins.has("*")) {
      throw new BradkError("forbidden", "This Origin is not allowed. Add it to allowed-origins in the agent's config.");
    }
    reply.headers({ "access-control-allow-origin": origin, "access-control-expose-headers": "*", vary: "Origin" });
    if (request.method !== "OPTIONS") return undefined;
    return reply
      .header("access-control-allow-methods", "GET, POST, DELETE")
      .header("access-control-allow-headers", request.headers["access-control-request-headers"] ?? "content-type")
      .code(204)
      .send();
  };
}
