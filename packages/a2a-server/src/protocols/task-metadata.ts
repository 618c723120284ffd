// The metadata that a task reports, whichever protocol carries it. docs/teams.md specifies it.
import type { Bill } from "@bradk/core";
import { type Approval, billOf, billToWire, needsToWire, questionToWire, type Task } from "@bradk/core/runtime";
import { isFinal, isWaiting } from "@bradk/core/spi";

/** The bill, the approvals, what its models were not shown, and any need of more budget. */
export function taskMetadata(task: Task, bill: Bill = billOf(task)): Record<string, unknown> {
  const approvals = task.approvals.map(({ questionId, at, ...rest }) => ({
    question_id: questionId,
    ...rest,
    outcome: outcomeOf(task, questionId, rest.verdict),
    at: new Date(at).toISOString(),
  }));
  const trimmed = task.progress?.contextTrimmed;
  return {
    ...billToWire(bill),
    ...(trimmed && {
      context_trimmed: { dropped_messages: trimmed.droppedMessages, shortened_results: trimmed.shortenedResults },
    }),
    ...(approvals.length > 0 && { approvals }),
    ...(task.needs && { budget_request: needsToWire(task.needs) }),
    ...errorOf(task),
  };
}

/** Undefined for an approved call that is still to run. */
function outcomeOf({ state, progress }: Task, questionId: string, verdict: Approval["verdict"]) {
  if (verdict !== "approved") return "not-run";
  const known = progress?.actions?.[questionId]?.outcome;
  // Format 1 recorded no outcomes.
  return known ?? (isFinal(state) ? (progress?.format ? "not-run" : "unknown") : undefined);
}

/** The open question, or the error's code. */
export function statusMetadata(task: Task): Record<string, unknown> | undefined {
  const { pause } = task;
  return isWaiting(task.state) && pause
    ? { interrupt: questionToWire(pause.question, pause.expiresAt) }
    : errorOf(task);
}

function errorOf({ status }: Task) {
  return status.errorCode === undefined ? undefined : { error: { code: status.errorCode } };
}
