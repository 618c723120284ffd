import { BradkError } from "@bradk/core";
import {
  type AgentConnection,
  EVENT_METHOD,
  FIND_METHOD,
  messageMetadata,
  messageOf,
  type RemoteMessage,
  type RemoteUpdate,
  type RequestOptions,
  reportFromWire,
  sleep,
  TIMELINE_METHOD,
  textOf,
  wireTimeline,
} from "@bradk/core/spi";
import { z } from "zod";
import { CALL_TOOL, CANCEL_METHOD, PARTS_KEY, STATUS_METHOD, wireParts } from "../agent-wire.js";
import type { McpClient } from "../sdk/client.js";
import { callWithProgress } from "./agent-progress.js";

/** How long an aborted send still waits for the id of its task. */
const LINGER_MS = 2000;
const RETRY_MS = 500;
/** The codes of a refusal that may pass. */
const TEMPORARY = ["overloaded", "store_unavailable", "unavailable"];

const ids = z.object({ task_id: z.string().optional(), context_id: z.string().optional() });
const outcome = ids.extend({
  state: z.enum(["input-required", "auth-required", "completed", "failed", "rejected", "canceled"]),
  text: z.string(),
});

const anyState = z.union([outcome.shape.state, z.literal("working")]);
const refusable = z.looseObject({ refusal: z.object({ code: z.string(), message: z.string() }).optional() });

function paramsOf(message: RemoteMessage) {
  const { parts, contextId, messageId, replyTo } = message;
  const isPlain = parts.length === 1 && parts[0]?.kind === "text" && Object.keys(parts[0]).length === 2;
  return {
    name: CALL_TOOL,
    arguments: { query: textOf(parts), context_id: contextId, message_id: messageId, task_id: replyTo?.taskId },
    _meta: { ...messageMetadata(message), ...(!isPlain && { [PARTS_KEY]: parts }) },
  };
}

/** The calls of a bradk agent. It joins a resent message to its first run, so resending is how a task is followed. */
export function teamCalls(
  client: McpClient,
  name: string,
  timeoutMs: number,
): Pick<AgentConnection, "send" | "cancel" | "find" | "peek" | "sendEvent" | "timeline"> {
  async function* send(message: RemoteMessage, request: RequestOptions): AsyncGenerator<RemoteUpdate> {
    let taskId: string | undefined;
    let heardAt = Date.now();
    // Silent, because a caller that only hands its task to another process must leave this one running.
    const options = { ...request, repeatable: true, silent: true, lingerMs: () => (taskId ? 0 : LINGER_MS) };
    for (;;) {
      const result = yield* callWithProgress(client, paramsOf(message), options, ({ message, _meta }) => {
        const { task_id, context_id } = ids.safeParse(_meta).data ?? {};
        const { bill, actions, approvals, waiting } = reportFromWire(name, _meta);
        taskId = task_id ?? taskId;
        heardAt = Date.now();
        const text = _meta?.usage_only ? undefined : message;
        return { state: "working", taskId, contextId: context_id, text, bill, actions, approvals, waiting };
      });
      const { state, text, task_id, context_id } = client.parse(outcome, result.structuredContent);
      const report = reportFromWire(name, result._meta);
      if (task_id || !TEMPORARY.includes(report.errorCode ?? "")) {
        const parts = wireParts.safeParse(result._meta?.[PARTS_KEY]).data;
        return yield { ...report, state, text, parts, taskId: task_id, contextId: context_id };
      }
      if (Date.now() - heardAt > timeoutMs) throw new BradkError("overloaded", `${name} is not taking work: ${text}`);
      await sleep(RETRY_MS, request.signal ?? new AbortController().signal);
    }
  }

  async function cancel(taskId: string, options: RequestOptions): Promise<RemoteUpdate> {
    const repeatable = { ...options, repeatable: true };
    const result = await client.request(CANCEL_METHOD, { task_id: taskId }, z.looseObject({}), repeatable);
    const { bill, actions, approvals } = reportFromWire(name, result._meta);
    return { taskId, state: "canceled", bill, actions, approvals };
  }

  async function find(message_id: string, options: RequestOptions): Promise<string | undefined> {
    return (await client.request(FIND_METHOD, { message_id }, ids.catch({}), { ...options, repeatable: true })).task_id;
  }

  /** Makes one try at a method that reports a refusal in its result. */
  async function callOnce(method: string, params: Record<string, unknown>, options: RequestOptions) {
    const result = await client.request(method, params, refusable, { ...options, retryForMs: 0 }).catch((cause) => {
      throw new BradkError("dependency_unreachable", `${name} did not answer: ${messageOf(cause)}`, { cause });
    });
    if (result.refusal) throw new BradkError(result.refusal.code, result.refusal.message);
    return result;
  }

  async function peek(taskId: string, options: RequestOptions): Promise<RemoteUpdate> {
    const { state, _meta } = await callOnce(STATUS_METHOD, { task_id: taskId }, options);
    return { ...reportFromWire(name, _meta), taskId, state: client.parse(anyState, state) };
  }

  const sendEvent: AgentConnection["sendEvent"] = async (task_id, event, options) => {
    await callOnce(EVENT_METHOD, { task_id, ...event }, options);
  };

  const timeline: AgentConnection["timeline"] = async (task_id, content, options) =>
    client.parse(wireTimeline, await callOnce(TIMELINE_METHOD, { task_id, content }, options));

  return { send, cancel, find, peek, sendEvent, timeline };
}
