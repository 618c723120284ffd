// Outbound HTTP, for bradk's clients of models, MCP servers and agents.
export { type HttpResponse, httpRequest } from "./net/http-request.js";
