import { setTimeout as delay } from "node:timers/promises";
import { BradkError } from "@bradk/core";
import {
  type AgentConnection,
  FIND_METHOD,
  messageMetadata,
  type RemoteMessage,
  type RemoteUpdate,
  type RequestOptions,
  reportFromWire,
  textOf,
} from "@bradk/core/spi";
import { z } from "zod";
import { CALL_TOOL, CANCEL_METHOD, PARTS_KEY, wireParts } from "../agent-wire.js";
import { callWithProgress } from "./agent-progress.js";
import { type Link, traceOf } from "./link.js";

/** How long an aborted send still waits for the id of its task. */
const LINGER_MS = 2000;
const RETRY_MS = 500;
/** The codes of a refusal that time may mend. */
const PASSING = ["overloaded", "store_unavailable", "unavailable"];

const ids = z.object({ task_id: z.string().optional(), context_id: z.string().optional() });
const outcome = ids.extend({
  state: z.enum(["input-required", "auth-required", "completed", "failed", "rejected", "canceled"]),
  text: z.string(),
});

function paramsOf(message: RemoteMessage, headers: Record<string, string>) {
  const { parts, contextId, messageId, replyTo } = message;
  const isPlain = parts.length === 1 && parts[0]?.kind === "text" && Object.keys(parts[0]).length === 2;
  return {
    name: CALL_TOOL,
    arguments: { query: textOf(parts), context_id: contextId, message_id: messageId, task_id: replyTo?.taskId },
    _meta: { ...traceOf(headers), ...messageMetadata(message), ...(!isPlain && { [PARTS_KEY]: parts }) },
  };
}

/** The calls of a bradk agent. It joins a resent message to its first run, so resending is how a task is followed. */
export function teamCalls(
  link: Link,
  name: string,
  timeoutMs: number,
): Pick<AgentConnection, "send" | "cancel" | "find"> {
  async function* send(message: RemoteMessage, { headers, signal }: RequestOptions): AsyncGenerator<RemoteUpdate> {
    signal?.throwIfAborted();
    const stop = new AbortController();
    let taskId: string | undefined;
    let heardAt = Date.now();
    let linger: NodeJS.Timeout | undefined;
    const onAbort = () => {
      linger = setTimeout(() => stop.abort(signal?.reason), taskId ? 0 : LINGER_MS);
    };
    signal?.addEventListener("abort", onAbort);
    // Silent, because a caller that only hands its task to another process must leave this one running.
    const options = { headers, signal: stop.signal, repeatable: true, silent: true };
    try {
      for (;;) {
        const result = yield* callWithProgress(link, paramsOf(message, headers), options, ({ message, _meta }) => {
          const { task_id, context_id } = ids.safeParse(_meta).data ?? {};
          const { bill } = reportFromWire(name, _meta);
          taskId = task_id ?? taskId;
          heardAt = Date.now();
          return {
            state: "working",
            taskId,
            contextId: context_id,
            text: _meta?.usage_only ? undefined : message,
            bill,
          };
        });
        const { state, text, task_id, context_id } = link.parse(outcome, result.structuredContent);
        const report = reportFromWire(name, result._meta);
        if (task_id || !PASSING.includes(report.errorCode ?? "")) {
          const parts = wireParts.safeParse(result._meta?.[PARTS_KEY]).data;
          return yield { ...report, state, text, parts, taskId: task_id, contextId: context_id };
        }
        if (Date.now() - heardAt > timeoutMs) throw new BradkError("overloaded", `${name} is not taking work: ${text}`);
        await delay(RETRY_MS, null, { signal }).catch(() => signal?.throwIfAborted());
      }
    } finally {
      signal?.removeEventListener("abort", onAbort);
      clearTimeout(linger);
    }
  }

  async function cancel(taskId: string, options: RequestOptions): Promise<RemoteUpdate> {
    const result = await link.request(CANCEL_METHOD, { task_id: taskId }, { ...options, repeatable: true });
    const { bill, actions } = reportFromWire(name, Reflect.get(Object(result), "_meta"));
    return { taskId, state: "canceled", bill, actions };
  }

  async function find(message_id: string, options: RequestOptions): Promise<string | undefined> {
    return ids.safeParse(await link.request(FIND_METHOD, { message_id }, { ...options, repeatable: true })).data
      ?.task_id;
  }

  return { send, cancel, find };
}
