import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pathText, plainWords } from "@bradk/core/spi";
import { Server, type ServerOptions } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  isInitializeRequest,
  isJSONRPCRequest,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

export {
  type CallToolRequest,
  CallToolRequestSchema,
  type CallToolResult,
  CancelledNotificationSchema,
  type ContentBlock,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
  type RequestId,
  type ServerNotification,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";

// Each request has a server of its own, and each server would otherwise build a validator.
const jsonSchemaValidator = new AjvJsonSchemaValidator();
const SCHEMAS = [InitializeRequestSchema, ListToolsRequestSchema, CallToolRequestSchema];

/** Makes a connected transport refuse params that do not fit. The SDK would call them an internal error. */
function checkParams(transport: StreamableHTTPServerTransport): void {
  const deliver = transport.onmessage;
  transport.onmessage = (message, extra) => {
    if (!isJSONRPCRequest(message)) return deliver?.(message, extra);
    const schema = SCHEMAS.find(({ shape }) => shape.method.value === message.method);
    const issue = schema?.safeParse(message, { error: plainWords }).error?.issues[0];
    if (!issue) return deliver?.(message, extra);
    const error = { code: ErrorCode.InvalidParams, message: `${pathText(issue.path)} ${issue.message}.` };
    transport.send({ jsonrpc: "2.0", id: message.id, error }).catch((failure) => transport.onerror?.(failure));
  };
}

/** A server for one HTTP request. */
export class RequestServer extends Server {
  constructor(info: { name: string; version: string }, options: ServerOptions) {
    super(info, { ...options, jsonSchemaValidator });
  }

  /** Answers with the handlers that have been set. `body` has been read from the request already. */
  async answer(request: IncomingMessage, response: ServerResponse, body: unknown, keepAliveMs: number): Promise<void> {
    if (isInitializeRequest(body)) response.setHeader("mcp-session-id", randomUUID());
    const transport = new StreamableHTTPServerTransport({ keepAliveMs });
    // Closing aborts the handlers' signals: a caller who hangs up stops watching, and the task goes on.
    response.once("close", () => void this.close());
    await this.connect(transport);
    checkParams(transport);
    if (response.destroyed) return this.close();
    // With no body given, the transport would wait to read one.
    await transport.handleRequest(request, response, body ?? null);
  }
}
