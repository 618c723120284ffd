import { AgentApplication, type ListenOptions } from "@bradk/a2a-server";
import { entryFileIn } from "../process/agent-command.js";
import { printable } from "../terminal.js";
import { noCodeAgent } from "./no-code-agent.js";

/** `bradk serve`: serves the agent in `directory` as this process's job. */
export async function runServe(directory: string, options: ListenOptions): Promise<void> {
  const entry = entryFileIn(directory);
  if (entry)
    console.error(printable(`bradk serve does not run ${entry}. If that is the agent, use bradk dev or npm start.`));
  const exposeMcp = options.exposeMcp || options.mcpPort !== undefined;
  await new AgentApplication({ graph: noCodeAgent, directory }).run({ ...options, exposeMcp });
}
