import type { Connector } from "@bradk/core";

/**
 * Lets `AgentConfig` reach MCP servers, and the remote agents that speak MCP. The SDK is loaded on first use.
 *
 * @example const config = await AgentConfig.load({ connectors: [mcpConnector] });
 */
export const mcpConnector: Required<Pick<Connector, "mcpServer" | "mcpAgent">> = {
  mcpServer: async (server, options) => (await import("./server-connection.js")).connectServer(server, options),
  mcpAgent: async (agent, options) => (await import("./agent-connection.js")).connectAgent(agent, options),
};
