export { mcpConnector } from "./client/connector.js";
export { handleMcpRequest } from "./server/handle-request.js";
