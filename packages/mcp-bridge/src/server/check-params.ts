import { pathText, plainWords } from "@bradk/core/spi";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  isJSONRPCRequest,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";

const SCHEMAS = [InitializeRequestSchema, ListToolsRequestSchema, CallToolRequestSchema];

/** Makes a connected transport refuse params that do not fit. The SDK would call them an internal error. */
export function checkParams(transport: Transport): void {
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
