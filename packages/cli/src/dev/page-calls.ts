import type { A2AConnection, A2AMessage } from "@bradk/a2a-client";
import type { PageCall, PageUpdate } from "@bradk/console";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import { z } from "zod";

const optional = z.string().optional();
const message = { contextId: optional, taskId: optional, questionId: optional, text: optional };

/** Parses the body of `POST /api/call`. */
export const pageCall: z.ZodType<PageCall> = z.discriminatedUnion("action", [
  z
    .object({ action: z.literal("send"), ...message, data: z.unknown().optional(), resume: z.unknown().optional() })
    .refine(({ text, data, resume }) => [text, data, resume].some((given) => given !== undefined)),
  z.object({ action: z.enum(["follow", "cancel"]), taskId: z.string() }),
  z.object({ action: z.literal("list") }),
]);

function messageOf({ contextId, taskId, questionId, text, data, resume }: PageCall & { action: "send" }): A2AMessage {
  const parts: A2AMessage["parts"] = text === undefined ? [] : [{ kind: "text", text }];
  if (data !== undefined) parts.push({ kind: "data", data });
  return {
    parts: parts.length > 0 ? parts : [{ kind: "data", data: { resume } }],
    contextId,
    replyTo: taskId || questionId ? { taskId, questionId } : undefined,
    // A bradk agent would otherwise take any message in the conversation for a reply, to a question never shown.
    metadata: contextId && !taskId && !questionId ? { [TEAM_EXTENSION]: { new_task: true } } : undefined,
  };
}

async function* updatesOf(agent: A2AConnection, call: PageCall, signal: AbortSignal) {
  const options = { signal, inspect: true };
  if (call.action === "send") yield* agent.send(messageOf(call), options);
  else if (call.action === "list") yield* await agent.list(options);
  else if (call.action === "follow") yield* agent.follow(call.taskId, options);
  else yield await agent.cancel(call.taskId, options);
}

/** Makes one of the page's calls. A poll that finds the task as it was is left out. */
export async function* makeCall(agent: A2AConnection, call: PageCall, signal: AbortSignal): AsyncGenerator<PageUpdate> {
  let lastTask: string | undefined;
  for await (const update of updatesOf(agent, call, signal)) {
    const { event, history, message } = update?.inspection ?? {};
    const task = history && JSON.stringify(event);
    if (!update || (task && task === lastTask && update.state === "working")) continue;
    lastTask = task;
    yield { ...update, taskId: update.taskId ?? message?.id ?? "" };
  }
}
