// The metadata that a task reports, whichever protocol carries it. docs/teams.md specifies it.
import type { Bill } from "@bradk/core";
import {
  type Approval,
  approvalsOf,
  approvalToWire,
  billOf,
  billToWire,
  needsToWire,
  questionToWire,
  requesterOf,
  type Task,
  waitingOf,
  waitingToWire,
  waitsOf,
} from "@bradk/core/runtime";
import { isFinal, isWaiting } from "@bradk/core/spi";

/** The bill, the approvals, what its models were not shown, what it waits for, and any need of more budget. */
export function taskMetadata(task: Task, bill: Bill = billOf(task)): Record<string, unknown> {
  const approvals = approvalsOf(task).map((approval) =>
    approvalToWire(approval, outcomeOf(task, approval), requesterOf(task) ?? null),
  );
  const trimmed = task.progress?.contextTrimmed;
  return {
    ...billToWire(bill),
    ...(trimmed && {
      context_trimmed: { dropped_messages: trimmed.droppedMessages, shortened_results: trimmed.shortenedResults },
    }),
    ...(approvals.length > 0 && { approvals }),
    ...(task.needs && { budget_request: needsToWire(task.needs) }),
    ...(task.retryOf && { retry_of: task.retryOf.taskId }),
    ...(task.retriedAs && { retried_as: task.retriedAs }),
    ...waitingMetadata(task),
    ...errorOf(task),
  };
}

/** What the task waits for, other than a reply. */
function waitingMetadata(task: Task): Record<string, unknown> | undefined {
  const waiting = waitingOf(waitsOf(task));
  return waiting && { waiting: waitingToWire(waiting) };
}

/** Undefined for an approved call that is still to run. */
function outcomeOf({ state, progress }: Task, { questionId, verdict }: Approval) {
  if (verdict !== "approved") return "not-run";
  const known = progress?.actions?.[questionId]?.outcome;
  // Format 1 recorded no outcomes.
  return known ?? (isFinal(state) ? (progress?.format ? "not-run" : "unknown") : undefined);
}

/** The open question, what it waits for, or the error's code. */
export function statusMetadata(task: Task): Record<string, unknown> | undefined {
  const { pause } = task;
  return isWaiting(task.state) && pause
    ? { interrupt: questionToWire(pause.question, pause.expiresAt) }
    : (errorOf(task) ?? waitingMetadata(task));
}

function errorOf({ status }: Task) {
  return status.errorCode === undefined ? undefined : { error: { code: status.errorCode } };
}
