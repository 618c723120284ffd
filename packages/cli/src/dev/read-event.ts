import { type Message, type Part, Role, StreamResponse, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { reportFromWire } from "@bradk/core/spi";
import { z } from "zod";
import { activityEvent } from "../activity.js";
import type { ChatMessage, Piece, Update } from "./page-api.js";

/** A LangChain message as it is serialised, cut down to what a person wants to read. */
const modelMessage = z
  .object({
    lc: z.number(),
    id: z.array(z.string()),
    kwargs: z.object({ content: z.unknown().optional(), tool_calls: z.array(z.unknown()).optional() }),
  })
  .transform(({ id, kwargs }) => ({
    role: id
      .at(-1)
      ?.replace(/Message(Chunk)?$/, "")
      .toLowerCase(),
    content: kwargs.content || undefined,
    tool_calls: kwargs.tool_calls?.length ? kwargs.tool_calls : undefined,
  }));
const detail = z.union([modelMessage, z.array(modelMessage), z.unknown()]).optional();

const activity = activityEvent.extend({ input: detail, output: detail });

function piecesOf(parts: Part[] = []): Piece[] {
  return parts.flatMap(({ content, filename, mediaType }): Piece[] => {
    const name = String(filename || mediaType || "file");
    if (content?.$case === "text") return [{ kind: "text", text: String(content.value ?? "") }];
    if (content?.$case === "data") return [{ kind: "data", data: content.value }];
    if (content?.$case === "url") return [{ kind: "file", name, url: String(content.value) }];
    return content ? [{ kind: "file", name, bytes: Buffer.from(content.value).toString("base64") }] : [];
  });
}

function messageOf({ messageId, role, parts }: Message): ChatMessage {
  return { id: messageId, role: role === Role.ROLE_USER ? "user" : "agent", parts: piecesOf(parts) };
}

/** A task's state in 0.3's spelling. */
export function stateOf(status: TaskStatus | undefined): string {
  const name = TaskState[status?.state ?? TaskState.TASK_STATE_UNSPECIFIED] ?? "unspecified";
  return name.replace("TASK_STATE_", "").toLowerCase().replaceAll("_", "-");
}

/** Reads an event of `agent`'s. Its metadata may be anything, so what does not fit is left out. */
export function readEvent(agent: string, event: StreamResponse): Update | undefined {
  const { payload } = event;
  if (!payload) return undefined;
  const { metadata, contextId } = payload.value;
  const status = "status" in payload.value ? payload.value.status : undefined;
  const { bill, usage, question, errorCode } = reportFromWire(agent, { ...metadata, ...status?.message?.metadata });
  const common = { contextId, bill, spent: usage, raw: StreamResponse.toJSON(event) };

  if (payload.$case === "message") {
    const { messageId, taskId, parts } = payload.value;
    const artifacts = [{ id: messageId, parts: piecesOf(parts) }];
    return { ...common, taskId: taskId || messageId, state: "completed", artifacts };
  }
  if (payload.$case === "artifactUpdate") {
    const { taskId, artifact, append } = payload.value;
    return {
      ...common,
      taskId,
      artifacts: artifact && [{ id: artifact.artifactId, parts: piecesOf(artifact.parts), append }],
    };
  }
  const news = {
    ...common,
    state: stateOf(status),
    at: Date.parse(status?.timestamp ?? "") || undefined,
    status: status?.message && !metadata?.usage_only ? messageOf(status.message) : undefined,
    question,
    errorCode,
  };
  if (payload.$case === "statusUpdate") {
    return { ...news, taskId: payload.value.taskId, activity: activity.safeParse(metadata?.activity).data };
  }
  const { id, history = [], artifacts = [] } = payload.value;
  return {
    ...news,
    taskId: id,
    history: history.map(messageOf),
    artifacts: artifacts.map(({ artifactId, parts }) => ({ id: artifactId, parts: piecesOf(parts) })),
  };
}
