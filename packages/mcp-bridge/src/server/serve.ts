import type { IncomingMessage, ServerResponse } from "node:http";
import { BradkError } from "@bradk/core";
import {
  type AgentEndpoint,
  EVENT_METHOD,
  eventParams,
  FIND_METHOD,
  findParams,
  TEAM_EXTENSION,
  TIMELINE_METHOD,
  timelineParams,
} from "@bradk/core/spi";
import { z } from "zod";
import { CALL_TOOL, CANCEL_METHOD, CARD_TOOL, STATUS_METHOD } from "../agent-wire.js";
import {
  CallToolRequestSchema,
  CancelledNotificationSchema,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
  RequestServer,
} from "../sdk/server.js";
import { callAgent, cancelRequest } from "./call-agent.js";
import { toolsOf } from "./tools.js";

const capabilities = { tools: {}, experimental: { [TEAM_EXTENSION]: {} } };
const cancelTask = z.object({ method: z.literal(CANCEL_METHOD), params: z.unknown() });
const findTask = z.object({ method: z.literal(FIND_METHOD), params: findParams });
const cancelParams = z.object({ task_id: z.string().min(1) });
const taskStatus = z.object({ method: z.literal(STATUS_METHOD), params: cancelParams });
const readTimeline = z.object({ method: z.literal(TIMELINE_METHOD), params: timelineParams });
const sendEvent = z.object({ method: z.literal(EVENT_METHOD), params: eventParams });

function serverFor(endpoint: AgentEndpoint, session: string | undefined, response: ServerResponse): RequestServer {
  const { card, logger } = endpoint;
  const info = { name: card.name, version: typeof card.version === "string" ? card.version : "0.0.0" };
  const server = new RequestServer(info, { capabilities, instructions: card.description || undefined });
  server.onerror = (err) => logger.debug({ err }, "An MCP request went wrong.");
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: toolsOf(card) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
    if (params.name === CALL_TOOL) return callAgent(endpoint, params, { ...extra, session, response });
    if (params.name === CARD_TOOL)
      return { content: [{ type: "text", text: JSON.stringify(card) }], structuredContent: card };
    throw new McpError(ErrorCode.InvalidParams, `There is no such tool. The tools are ${CARD_TOOL} and ${CALL_TOOL}.`);
  });
  server.setRequestHandler(cancelTask, async ({ params }) => {
    const taskId = cancelParams.safeParse(params).data?.task_id;
    if (!taskId) throw new McpError(ErrorCode.InvalidParams, "task_id is missing. Give the id of the task to cancel.");
    const _meta = await endpoint.cancel(taskId).catch((err) => {
      if (BradkError.is(err, "not_allowed")) throw new McpError(ErrorCode.InvalidRequest, err.message);
      if (BradkError.is(err, "not_found") || BradkError.is(err, "not_cancelable")) return undefined;
      logger.error({ err }, "A task could not be cancelled.");
      throw new McpError(ErrorCode.InternalError, "The task could not be cancelled. Try again.");
    });
    return { _meta };
  });
  server.setRequestHandler(findTask, async ({ params }) => ({ task_id: await endpoint.find(params.message_id) }));
  const refusal = (err: unknown) => {
    if (BradkError.is(err)) return { refusal: { code: err.code, message: err.message } };
    logger.error({ err }, "An MCP request failed.");
    throw new McpError(ErrorCode.InternalError, "The agent met an internal error. Its log has the details.");
  };
  server.setRequestHandler(taskStatus, ({ params }) =>
    endpoint.peek(params.task_id).then(({ state, metadata }) => ({ state, _meta: metadata }), refusal),
  );
  server.setRequestHandler(sendEvent, ({ params: { task_id, ...event } }) =>
    endpoint.sendEvent(task_id, event).then(() => ({}), refusal),
  );
  server.setRequestHandler(readTimeline, ({ params }) =>
    endpoint.timeline(params.task_id, params.content).then(({ entries }) => ({ entries }), refusal),
  );
  return server;
}

/** See `handleMcpRequest`. */
export async function serve(
  endpoint: AgentEndpoint,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
) {
  // Nothing is kept for a session, so there is none to end and no stream to open for it.
  if (request.method === "DELETE") return void response.writeHead(200).end();
  if (request.method !== "POST") return void response.writeHead(405, { allow: "POST, DELETE" }).end();

  // A session id only tells one client's request ids from another's, so any replica takes any id.
  const session = request.headers["mcp-session-id"]?.toString() || undefined;
  const server = serverFor(endpoint, session, response);
  const cancels: Promise<void>[] = [];
  server.setNotificationHandler(CancelledNotificationSchema, ({ params: { requestId } }) => {
    if (session && requestId !== undefined) cancels.push(cancelRequest(endpoint, session, requestId));
  });
  await server.answer(request, response, body, endpoint.keepAliveMs);
  await Promise.all(cancels);
}
