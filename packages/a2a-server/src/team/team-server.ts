// An MCP server that runs with a team.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { AddressInfo } from "node:net";
import type { Environment } from "@bradk/core";
import { invalidConfig } from "@bradk/core/runtime";
import { isLoopback } from "../http/address.js";

/** The default export of `servers/NAME/server.ts`. It serves MCP at `/mcp`, on `env.PORT`, where 0 is any port. */
export type TeamServer = (env: Environment) => Promise<{ url: string; close(): Promise<void> }>;

/** Node publishes each server here once it listens. A `url` of localhost says nothing of what was bound. */
const LISTENING = "tracing:net.server.listen:asyncEnd";
const PROBE_TIMEOUT_MS = 10_000;

/** Starts a server, and stops it again if anyone could call it from elsewhere, which would skip the agents' approvals. */
export async function startServer(name: string, serve: TeamServer, env: Environment): ReturnType<TeamServer> {
  const bound: AddressInfo[] = [];
  const note = (message: unknown) => bound.push(Object(message).server.address());
  subscribe(LISTENING, note);
  let server: Awaited<ReturnType<TeamServer>>;
  try {
    server = await serve(env);
  } finally {
    unsubscribe(LISTENING, note);
  }
  const open = bound.find(({ address, port }) => `${port}` === new URL(server.url).port && !isLoopback(address));
  if (!open || env.BRADK_AUTH?.trim().toLowerCase() === "none" || !(await answersAnyone(server.url))) return server;
  await server.close();
  throw invalidConfig(
    `${name} listens beyond loopback (${open.address}) and takes a request with no token: anyone who can reach it ` +
      "could use its tools with no approval. Listen on 127.0.0.1, or answer such a request with 401. " +
      "To leave it open on purpose, set BRADK_AUTH=none.",
  );
}

/** A server that wants a client certificate gives no answer at all. */
async function answersAnyone(url: string): Promise<boolean> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" }),
    redirect: "manual",
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  }).catch(() => undefined);
  await response?.body?.cancel();
  return response !== undefined && ![401, 403].includes(response.status);
}
