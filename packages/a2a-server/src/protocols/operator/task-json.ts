// A task as the routes under /bradk show it.
import type { Part } from "@bradk/core";
import {
  billOf,
  billToWire,
  previewOf,
  queryOf,
  questionToWire,
  requesterOf,
  rightsOf,
  type Sender,
  shownState,
  type Task,
  type TaskView,
} from "@bradk/core/runtime";
import { isWaiting } from "@bradk/core/spi";
import { statusMetadata, taskMetadata } from "../task-metadata.js";

const iso = (time: number) => new Date(time).toISOString();

/** What a list shows of a task. A status that is stored apart, as too large, is left empty. */
export function summaryOf(task: Task) {
  const { usage_total, cost_total, cost_partial } = billToWire(billOf(task));
  const { waiting, error } = statusMetadata(task) ?? {};
  return {
    task_id: task.id,
    context_id: task.contextId,
    state: shownState(task.state),
    caller: task.caller?.name ?? null,
    requester: requesterOf(task) ?? null,
    query: previewOf(task.messages[0]),
    status: task.status.text,
    created_at: iso(task.createdAt),
    updated_at: iso(task.updatedAt),
    retry_of: task.retryOf?.taskId,
    retried_as: task.retriedAs,
    waiting,
    error,
    usage_total,
    cost_total,
    cost_partial,
  };
}

export function inboxItemOf(task: Task) {
  const { pause, status } = task;
  return {
    task_id: task.id,
    context_id: task.contextId,
    requester: requesterOf(task) ?? null,
    asked_at: iso(pause?.askedAt ?? task.updatedAt),
    question: pause && { ...questionToWire(pause.question, pause.expiresAt), text: status.text },
  };
}

function dataIn(parts: Part[] = []): unknown[] | undefined {
  const values = parts.flatMap((part) => (part.kind === "data" ? [part.data] : []));
  return values.length > 0 ? values : undefined;
}

/** One task whole. The history of `task` has only its first message. */
export function detailOf(task: TaskView, sender: Sender) {
  return {
    ...summaryOf(task),
    ...taskMetadata(task),
    query: task.history[0] && queryOf(task.history[0]),
    query_data: dataIn(task.history[0]?.parts),
    answer: task.answer?.text,
    answer_data: dataIn(task.answer?.parts),
    question: isWaiting(task.state) ? inboxItemOf(task).question : undefined,
    may: rightsOf(sender, task),
  };
}
