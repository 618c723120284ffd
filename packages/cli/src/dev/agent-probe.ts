import { type A2AConnection, connectA2A } from "@bradk/a2a-client";
import type { AgentInfo } from "@bradk/console";
import { publishedSchemas } from "@bradk/core/spi";
import { z } from "zod";

const TIMEOUT_MS = 30_000;
/** Long, since someone may have stopped the agent in a debugger. */
const SILENCE_TIMEOUT_MS = 300_000;

const edge = z.object({
  source: z.string(),
  target: z.string(),
  conditional: z.boolean().optional(),
  label: z.string().optional(),
});
const graphShape = z.object({ nodes: z.array(z.string()), edges: z.array(edge) });

/** What one look at an agent found. */
export interface Probe {
  connection: A2AConnection;
  info: AgentInfo;
  /** Only a bradk agent can be asked whether it takes the credential, and whether it takes work. */
  state?: "ready" | "refused" | "unready";
  /** Whether a rate limit or an outage kept it from saying. */
  inconclusive?: boolean;
  /** GETs a path beside the agent's endpoint, or POSTs JSON to it. */
  request(path: string, body?: string): Promise<{ status: number; body: string }>;
}

/** Reads an agent's card and, from a bradk agent, how it stands and its graph. */
export async function probeAgent(url: string, headers: Record<string, string>): Promise<Probe> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const connection = await connectA2A(url, { headers, signal, timeoutMs: SILENCE_TIMEOUT_MS });
  const { name, card, endpoint, protocolVersion } = connection;
  const address = (endpoint.origin + endpoint.pathname).replace(/\/$/, "");
  const request: Probe["request"] = async (path, body) => {
    const target = new URL(address + path);
    for (const [key, value] of endpoint.searchParams) target.searchParams.set(key, value);
    const response = await fetch(target, {
      ...(body !== undefined && { method: "POST", body }),
      headers: body === undefined ? headers : { ...headers, "content-type": "application/json" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
      // A redirect would take the headers to some other server.
      redirect: "error",
    });
    return { status: response.status, body: await response.text() };
  };
  const { inputSchema, pending } = publishedSchemas(card);
  const info: AgentInfo = { name, address, protocol: `A2A ${protocolVersion}`, card, inputSchema, hasRoutes: false };
  // Only an agent with the team extension has `find`.
  if (!connection.find) return { connection, info, request };

  const look = (path: string) => request(path).catch(() => undefined);
  const [me, ready] = await Promise.all([look("/bradk/me"), look("/readyz")]);
  if (me?.status === 401) return { connection, info, request, state: "refused" };
  if (ready?.status === 503 || pending) return { connection, info, request, state: "unready" };
  if (me?.status !== 200) return { connection, info, request, inconclusive: !me || me.status >= 429 };
  const graph = await request("/bradk/graph")
    .then(({ body }) => graphShape.parse(JSON.parse(body)))
    .catch(() => undefined);
  return { connection, info: { ...info, hasRoutes: true, graph }, request, state: "ready" };
}
