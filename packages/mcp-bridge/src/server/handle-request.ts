import type { IncomingMessage, ServerResponse } from "node:http";
import type { AgentEndpoint } from "@bradk/core/spi";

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
  // An agent that is never asked over MCP does not pay for loading the SDK's server half.
  const { serve } = await import("./serve.js");
  await serve(endpoint, request, response, body);
}
