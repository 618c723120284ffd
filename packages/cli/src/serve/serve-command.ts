import { AgentApplication, type ListenOptions } from "@bradk/a2a-server";
import { noCodeAgent } from "./no-code-agent.js";

/** `bradk serve`: serves the agent in `directory` as this process's job. */
export async function runServe(directory: string, options: ListenOptions): Promise<void> {
  const exposeMcp = options.exposeMcp || options.mcpPort !== undefined;
  await new AgentApplication({ graph: noCodeAgent, directory }).run({ ...options, exposeMcp });
}
