// Each half of the SDK is loaded on first use, so that an agent does not pay for one that it never needs.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Connector } from "@bradk/core";
import type { AgentEndpoint } from "@bradk/core/spi";

/**
 * Lets `AgentConfig` reach MCP servers, and the remote agents that speak MCP. The SDK is loaded on first use.
 *
 * @example const config = await AgentConfig.load({ connectors: [mcpConnector] });
 */
export const mcpConnector: Required<Pick<Connector, "mcpServer" | "mcpAgent">> = {
  mcpServer: async (server, options) => (await import("./client/server-connection.js")).connectServer(server, options),
  mcpAgent: async (agent, options) => (await import("./client/agent-connection.js")).connectAgent(agent, options),
};

/**
 * Answers one Streamable HTTP request for the agent behind `endpoint`; `AgentApplication` calls it for `/mcp`. The
 * caller has checked Host, Origin and credentials, and parsed `body`. Any replica can answer any request.
 */
export async function handleMcpRequest(
  endpoint: AgentEndpoint,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  const { serve } = await import("./server/serve.js");
  await serve(endpoint, request, response, body);
}
