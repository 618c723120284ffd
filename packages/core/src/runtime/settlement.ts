import { FAR_FUTURE } from "../questions/wait.js";
import type { Outcome } from "../run/job.js";
import { type Task, type TaskMessage, withMessage, withStatus } from "../run/task.js";
import { isFinal } from "../store/store.js";
import { withCleanup } from "./task-stopper.js";

/** What becomes of a question. */
export interface QuestionOptions {
  /** How long it stays open by default. */
  timeoutMs: number;
  /** Whether the program has an `onQuestion`. */
  tellsProgram: boolean;
}

/** The task once its run has come to `outcome`. A cancel that came first wins, but the usage is kept either way. */
export function settled(current: Task, { result, progress, pause }: Outcome, options: QuestionOptions): Task {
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
  const open = { ...pause, woken: undefined, answerer: undefined };
  if (pause.via === "wait") return { ...next, pause: { ...open, expiresAt: FAR_FUTURE } };

  // A wrong answer, which brings the same question back, buys neither more time nor another approver.
  const same = task.pause?.question.id === pause.question.id ? task.pause : undefined;
  const question = same ? { ...pause.question, by: same.question.by } : pause.question;
  const askedAt = same ? same.askedAt : Date.now();
  const expiresAt = same?.expiresAt ?? Math.min(Date.now() + (question.expiresInMs ?? options.timeoutMs), FAR_FUTURE);
  const message = {
    role: "agent",
    messageId: next.status.messageId,
    parts: [{ kind: "text", text }, ...parts],
  } satisfies TaskMessage;
  const untold = options.tellsProgram && !same && { question, expiresAt, tries: 0, nextTryAt: Date.now() };
  return {
    ...(same?.woken ? next : withMessage(next, message)),
    // A verdict on a question that is still open was never given.
    approvals: task.approvals.filter(({ questionId }) => questionId !== question.id),
    pause: { ...open, question, askedAt, expiresAt },
    ...(untold && { untold: [...(task.untold ?? []), untold] }),
  };
}
