import { fileURLToPath } from "node:url";
import type { AgentApplication } from "@bradk/a2a-server";
import type { Environment } from "@bradk/core";
import { hasTokens } from "./tokens.js";

// Loaded on demand, so that each process holds only its own part.
const GRAPHS = {
  supervisor: async () => new (await import("./supervisor/graph.js")).SupervisorGraph(),
  monitoring: async () => new (await import("./monitoring/graph.js")).MonitoringGraph(),
  tuning: async () => new (await import("./tuning/graph.js")).TuningGraph(),
};

/** One of the three agents, or the MCP server. */
export type Member = keyof typeof GRAPHS | "network";

/** An agent, with the agent.json of its folder, and its config.yaml or, with no tokens, its solo.yaml. */
export async function application(name: keyof typeof GRAPHS, env?: Environment): Promise<AgentApplication> {
  const { AgentApplication } = await import("@bradk/a2a-server");
  const directory = fileURLToPath(new URL(`../agents/${name}`, import.meta.url));
  const config = hasTokens(env ?? process.env) ? "config.yaml" : "solo.yaml";
  return new AgentApplication({ graph: await GRAPHS[name](), directory, config, env });
}

/** Starts each member once those that it needs are up, and tells it where they are. Returns every address. */
export async function assemble(
  env: Environment,
  start: (name: Member, env: Environment) => Promise<string>,
): Promise<Record<Member, string>> {
  const network = await start("network", { ...env, PORT: env.NETWORK_PORT });
  const [monitoring, tuning] = await Promise.all([
    start("monitoring", { ...env, PORT: env.MONITORING_PORT, NETWORK_URL: network }),
    start("tuning", { ...env, PORT: env.TUNING_PORT, NETWORK_URL: network }),
  ]);
  const supervisor = await start("supervisor", { ...env, MONITORING_URL: monitoring, TUNING_URL: tuning });
  return { supervisor, monitoring, tuning, network };
}
