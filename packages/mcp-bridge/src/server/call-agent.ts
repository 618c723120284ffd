import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { BradkError, type Part } from "@bradk/core";
import {
  type AgentEndpoint,
  digest,
  type EndpointUpdate,
  LONGEST_TIMER_MS,
  MIN_RESEND_ID_LENGTH,
  publishedSchemas,
} from "@bradk/core/spi";
import { PARTS_KEY, wireParts } from "../agent-wire.js";
import type { CallToolRequest, CallToolResult, RequestId, ServerNotification } from "../sdk/server.js";
import { refusalOf, resultOf } from "./result.js";
import { callArguments } from "./tools.js";

interface CallContext {
  session: string | undefined;
  requestId: RequestId;
  response: ServerResponse;
  signal: AbortSignal;
  sendNotification(notification: ServerNotification): Promise<void>;
}

interface OpenCall {
  messageId: string;
  /** Set by a cancel, which may have come before there was a task to cancel. */
  cancelAgain?: () => Promise<void>;
}

/** The calls that this process is answering, by `requestKey`. */
const openCalls = new Map<string, OpenCall>();

/** Also the id of the request's message, unless the caller chose one, so that any replica can find its task. */
const requestKey = (session: string, requestId: RequestId) => digest("mcp", session, requestId);

/** Acts on `notifications/cancelled`. The endpoint is the sender's, so nobody cancels another caller's task. */
export async function cancelRequest(endpoint: AgentEndpoint, session: string, requestId: RequestId): Promise<void> {
  const key = requestKey(session, requestId);
  const call = openCalls.get(key);
  const cancel = () =>
    endpoint.cancelMessage(call?.messageId ?? key).catch((err) => {
      if (!BradkError.is(err, "not_cancelable")) endpoint.logger.warn({ err }, "An MCP call could not be cancelled.");
    });
  if (call) call.cancelAgain = cancel;
  await cancel();
}

function partsOf({ query, data }: { query?: string | null; data?: unknown }, isTyped: boolean): Part[] {
  const text: Part[] = query?.trim() ? [{ kind: "text", text: query }] : [];
  if (data !== undefined && data !== null) return [{ kind: "data", data }, ...text];
  if (text.length > 0) return text;
  // Beside a query, null only says that there is no data.
  if (data === null && isTyped) return [{ kind: "data", data }];
  const problem = typeof query === "string" ? "is empty" : "must be a string that holds the message for the agent";
  throw new BradkError("invalid_input", `query ${problem}. Say what you want, or give a typed agent its data.`);
}

function messageOf({ arguments: args = {}, _meta = {} }: CallToolRequest["params"], isTyped: boolean) {
  const { data, error } = callArguments.safeParse(args);
  if (!data) throw new BradkError("invalid_input", `${error.issues[0]?.path.join(".")} ${error.issues[0]?.message}.`);
  const { progressToken: _, [PARTS_KEY]: given, ...metadata } = _meta;
  const parts = given === undefined ? partsOf(data, isTyped) : wireParts.safeParse(given).data;
  if (!parts?.length)
    throw new BradkError("invalid_input", `_meta["${PARTS_KEY}"] must list text, data or file parts.`);
  if (data.question_id) metadata.interrupt = { id: data.question_id };
  const messageId = data.message_id && data.message_id.length >= MIN_RESEND_ID_LENGTH ? data.message_id : undefined;
  return { parts, metadata, messageId, contextId: data.context_id, taskId: data.task_id };
}

/** Sends progress, and some while there is none: many clients give up on a call that reports nothing for a minute. */
function progressFor(progressToken: RequestId | undefined, request: CallContext, keepAliveMs: number) {
  let progress = 0;
  const report = (update?: EndpointUpdate) => {
    // Progress is dropped rather than queued for a caller who does not read it.
    if (progressToken === undefined || request.response.writableNeedDrain) return;
    const _meta = update && { ...update.metadata, task_id: update.taskId, context_id: update.contextId };
    const params = { progressToken, progress: ++progress, message: update?.text || undefined, _meta };
    request.sendNotification({ method: "notifications/progress", params }).catch(() => {}); // the caller has gone
    timer.refresh();
  };
  const timer = setInterval(report, Math.min(keepAliveMs, LONGEST_TIMER_MS));
  return { report, stop: () => clearInterval(timer) };
}

async function* updatesOf(
  endpoint: AgentEndpoint,
  message: ReturnType<typeof messageOf>,
  call: OpenCall,
  signal: AbortSignal,
) {
  const send = () => endpoint.send({ ...message, messageId: call.messageId }, signal);
  if (message.messageId) return yield* send();
  let taken = false;
  try {
    for await (const update of send()) {
      // It has joined an earlier call that is over, and would get that one's result.
      if (!taken && update.state !== "working") break;
      taken = true;
      yield update;
    }
    if (taken || signal.aborted) return;
  } catch (error) {
    if (!BradkError.is(error, "duplicate_message")) throw error;
  }
  // A script that gives every request the same id means a new message all the same.
  call.messageId = randomUUID();
  yield* send();
}

/** The `call_agent` tool. */
export async function callAgent(
  endpoint: AgentEndpoint,
  params: CallToolRequest["params"],
  request: CallContext,
): Promise<CallToolResult> {
  const key = request.session ? requestKey(request.session, request.requestId) : randomUUID();
  const call: OpenCall = { messageId: key };
  const progress = progressFor(params._meta?.progressToken, request, endpoint.keepAliveMs);
  openCalls.set(key, call);
  try {
    const { inputSchema, outputSchema } = publishedSchemas(endpoint.card);
    const message = messageOf(params, inputSchema !== undefined);
    call.messageId = message.messageId ?? key;
    for await (const update of updatesOf(endpoint, message, call, request.signal)) {
      const { cancelAgain } = call;
      call.cancelAgain = undefined;
      await cancelAgain?.();
      if (update.state !== "working") return resultOf(update, message, outputSchema !== undefined);
      progress.report(update);
    }
    return refusalOf("unavailable", "The agent stopped answering, and the task may still be running.");
  } catch (err) {
    if (BradkError.is(err)) return refusalOf(err.code, err.message);
    if (!request.signal.aborted) endpoint.logger.error({ err }, "An MCP call failed.");
    return refusalOf("internal", "The agent met an internal error. Its log has the details.");
  } finally {
    progress.stop();
    if (openCalls.get(key) === call) openCalls.delete(key);
  }
}
