// Between our tasks and the SDK's 1.0 objects. The SDK turns those into either version's JSON.
import { type Task as A2ATask, type Artifact, type Message, Role, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { V03PushNotificationSerializer } from "@a2a-js/sdk/compat/v0_3/server";
import { V1PushNotificationSerializer } from "@a2a-js/sdk/server";
import { encodePart } from "@bradk/a2a-client/parts";
import type { Part } from "@bradk/core";
import type { Task, TaskMessage, TaskView, WebhookConfig } from "@bradk/core/runtime";
import { statusMetadata, taskMetadata } from "../task-metadata.js";

export const STATES: Record<Task["state"], TaskState> = {
  submitted: TaskState.TASK_STATE_SUBMITTED,
  working: TaskState.TASK_STATE_WORKING,
  sleeping: TaskState.TASK_STATE_WORKING,
  "input-required": TaskState.TASK_STATE_INPUT_REQUIRED,
  "auth-required": TaskState.TASK_STATE_AUTH_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  rejected: TaskState.TASK_STATE_REJECTED,
  canceled: TaskState.TASK_STATE_CANCELED,
};

function encodeMessage(task: Task, message: TaskMessage): Message {
  return {
    messageId: message.messageId,
    taskId: task.id,
    contextId: task.contextId,
    role: message.role === "user" ? Role.ROLE_USER : Role.ROLE_AGENT,
    parts: message.parts.map(encodePart),
    metadata: message.metadata,
    extensions: message.extensions ?? [],
    referenceTaskIds: message.referenceTaskIds ?? [],
  };
}

/** The task's status, with a message that has a text part, without which the Python kit's caller crashes. */
export function spokenStatus(task: Task, text = task.status.text): TaskStatus {
  const { messageId, parts = [] } = task.status;
  const message = encodeMessage(task, {
    role: "agent",
    messageId,
    parts: [{ kind: "text", text }, ...parts],
    metadata: statusMetadata(task),
  });
  return { state: STATES[task.state], message, timestamp: new Date(task.updatedAt).toISOString() };
}

/** A completed task's status has no message: other kits take its text for the answer, or add it to the answer. */
export function encodeStatus(task: Task): TaskStatus {
  const status = spokenStatus(task);
  return task.state === "completed" ? { ...status, message: undefined } : status;
}

/** An answer's text as one part, and then its data and files. */
export function partsOf({ text, parts = [] }: NonNullable<Task["answer"]>): Part[] {
  return text || parts.length === 0 ? [{ kind: "text", text }, ...parts] : parts;
}

/** The task's one artifact. */
export function encodeArtifact(task: Task, parts: Part[]): Artifact {
  return {
    artifactId: `${task.id}-answer`,
    name: "answer",
    description: "",
    parts: parts.map(encodePart),
    metadata: undefined,
    extensions: [],
  };
}

export function encodeTask(task: TaskView): A2ATask {
  return {
    id: task.id,
    contextId: task.contextId,
    status: encodeStatus(task),
    artifacts: task.answer ? [encodeArtifact(task, partsOf(task.answer))] : [],
    history: task.history.map((message) => encodeMessage(task, message)),
    metadata: taskMetadata(task),
  };
}

/** The answer as a message that names no task, when the graph asked for that. */
export function encodeBareMessage(task: Task): Message | undefined {
  if (!task.answer?.asMessage || task.messages.length > 1) return undefined;
  const metadata = taskMetadata(task);
  const message = { role: "agent", messageId: task.status.messageId, parts: partsOf(task.answer) } as const;
  return { ...encodeMessage(task, { ...message, metadata: { ...metadata, usage: metadata.usage_total } }), taskId: "" };
}

const SERIALIZERS = { "0.3": new V03PushNotificationSerializer(), "1.0": new V1PushNotificationSerializer() };

/** The request that tells a webhook of a task's state, without its history. */
export function encodeNotification(task: Task, { version, token, authentication }: WebhookConfig) {
  const { body, contentType } = SERIALIZERS[version].serialize({
    // Receivers drop duplicates by the id of the status's message.
    payload: { $case: "task", value: { ...encodeTask({ ...task, history: [] }), status: spokenStatus(task) } },
  });
  const headers = {
    "content-type": contentType,
    ...(token && { "x-a2a-notification-token": token }),
    ...(authentication?.credentials && { authorization: `${authentication.scheme} ${authentication.credentials}` }),
  };
  return { headers, body };
}
