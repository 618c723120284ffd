import type { AgentConfig } from "@bradk/core";
import { Agent, agentTools } from "@bradk/prebuilt";

/** The loop also counts calls that never run and so cost no budget: unknown tools, bad arguments, refusals. */
const CALLS_THAT_NEVER_RUN = 25;

/** The agent that a config describes: its instructions, with every MCP tool and each remote agent as a tool. */
export function noCodeAgent(config: AgentConfig): Agent {
  const { instructions, limits } = config.settings;
  return new Agent({
    instructions,
    config: limits.maxToolCalls === undefined ? {} : { maxToolCalls: limits.maxToolCalls + CALLS_THAT_NEVER_RUN },
    async tools() {
      // Both at once, so that an optional server and an optional agent that are slow are waited for together.
      const [mcpTools] = await Promise.all([config.listTools(), config.listAgentCards()]);
      return [...mcpTools, ...(await agentTools(config, { beside: mcpTools }))];
    },
  });
}
