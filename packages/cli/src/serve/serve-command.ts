import { AgentApplication, type ListenOptions } from "@bradk/a2a-server";
import { type AgentConfig, BradkError, type JsonSchema } from "@bradk/core";
import { Agent, agentTools, memoryTools } from "@bradk/prebuilt";
import { schemasOf } from "../config-schemas.js";
import { entryFileIn } from "../process/agent-command.js";
import { printable } from "../terminal.js";

/** The loop also counts calls that never run and so cost no budget: unknown tools, bad arguments, refusals. */
const CALLS_THAT_NEVER_RUN = 25;

/** The agent that a config describes: its instructions, with every MCP tool and each remote agent as a tool. */
export function noCodeAgent(config: AgentConfig): Agent<JsonSchema | undefined, JsonSchema | undefined> {
  const { instructions, failIfAllToolsFail, limits, memory } = config.settings;
  const maxToolCalls = limits.maxToolCalls === undefined ? undefined : limits.maxToolCalls + CALLS_THAT_NEVER_RUN;
  return new Agent({
    instructions,
    ...schemasOf(config),
    config: { maxToolCalls, failIfAllToolsFail },
    async tools() {
      // Both at once, so that an optional server and an optional agent that are slow are waited for together.
      const [mcpTools] = await Promise.all([config.listTools(), config.listAgentCards()]);
      const own = memory ? memoryTools() : [];
      const clash = own.find(({ name }) => mcpTools.some((tool) => tool.name === name));
      if (clash) {
        const fix = "Leave it out with that server's tools key, or turn memory off.";
        throw new BradkError(
          "invalid_config",
          `memory: true adds the tool ${clash.name}, which an MCP server has too. ${fix}`,
        );
      }
      return [...mcpTools, ...own, ...(await agentTools(config, { beside: mcpTools }))];
    },
  });
}

/** `bradk serve`: serves the agent in `directory` as this process's job. */
export async function runServe(directory: string, options: ListenOptions): Promise<void> {
  const entry = entryFileIn(directory);
  if (entry)
    console.error(printable(`bradk serve does not run ${entry}. If that is the agent, use bradk dev or npm start.`));
  const exposeMcp = options.exposeMcp || options.mcpPort !== undefined;
  await new AgentApplication({ graph: noCodeAgent, directory }).run({ ...options, exposeMcp });
}
