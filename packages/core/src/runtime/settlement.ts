import type { Outcome } from "../run/job.js";
import { type Task, withMessage, withStatus } from "../run/task.js";
import { isFinal } from "../store/store.js";
import { withCleanup } from "./task-stopper.js";

/** The task once its run has come to `outcome`. A cancel that came first wins, but the usage is kept either way. */
export function settled(current: Task, { result, progress, pause, stuck }: Outcome, questionTimeoutMs: number): Task {
  const task = { ...current, progress, attempts: 0 };
  if (isFinal(task.state)) return withCleanup(task);
  if (task.ending) return withCleanup(withStatus(task, task.ending.state, task.ending.text, task.ending.errorCode));
  if (result.taskStatus === "completed") {
    const answer = { text: result.content, parts: result.parts, asMessage: result.asMessage };
    return withCleanup({ ...withStatus(task, "completed", "Done."), answer });
  }
  const text = result.content || `The task is ${result.taskStatus}.`;
  const plain = withStatus(task, result.taskStatus, text, result.error?.code);
  const { parts = [] } = result;
  const next = parts.length > 0 ? { ...plain, status: { ...plain.status, parts } } : plain;
  if (!pause) return withCleanup(next);
  // A wrong answer, which brings the same question back, does not buy more time.
  const expiresAt =
    task.pause?.question.id === pause.question.id
      ? task.pause.expiresAt
      : Math.min(Date.now() + (pause.question.expiresInMs ?? questionTimeoutMs), Date.UTC(9999, 0));
  const asked = withMessage(next, {
    role: "agent",
    messageId: next.status.messageId,
    parts: [{ kind: "text", text }, ...parts],
  });
  // A verdict that the graph could not take was never given.
  const approvals = stuck
    ? task.approvals.filter(({ questionId }) => questionId !== pause.question.id)
    : task.approvals;
  return { ...asked, approvals, pause: { ...pause, expiresAt } };
}
