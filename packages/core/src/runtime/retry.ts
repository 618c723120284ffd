import { randomUUID } from "node:crypto";
import { BradkError } from "../errors.js";
import { approvalsOf, firstIdOf, type Task } from "../run/task.js";
import type { Receipt } from "../store/store.js";

/** What makes two retries of one task the same. No message's id holds a tab. */
export const retryReceipt = (taskId: string): Receipt => ({ messageId: `\tretry ${taskId}`, digest: "" });

/** Whether a retry would start a task, or give the one that was started. */
export const canRetry = ({ state, keepsSteps, retriedAs }: Task): boolean =>
  state === "failed" && (keepsSteps === true || retriedAs !== undefined);

export function notRetryable({ state }: Task): BradkError {
  const why =
    state === "failed"
      ? "failed under a release that kept no steps"
      : `is ${state}, and only one that has failed can be retried`;
  return new BradkError("not_retryable", `The task ${why}.`);
}

/** A new task that goes on from where `old` stopped. It has the old one's records, and a bill and a budget of its own. */
export function retryOf(old: Task): Task {
  const now = Date.now();
  const { progress, pause, terms } = old;
  const kept = approvalsOf(old).filter(({ verdict }) => verdict === "approved" || verdict === "refused");
  return {
    id: randomUUID(),
    retryOf: { taskId: old.id, firstId: firstIdOf(old) },
    contextId: old.contextId,
    owner: old.owner,
    caller: old.caller,
    byIdOnly: old.byIdOnly,
    credentialId: old.credentialId,
    withheldClaims: old.withheldClaims,
    requester: old.requester,
    onBehalfOf: old.onBehalfOf,
    answers: old.answers,
    events: old.events,
    state: "submitted",
    createdAt: now,
    updatedAt: now,
    revision: 0,
    liveTokens: false,
    joinedConversation: true,
    // Its share was a supervisor's, which is not there to add to it.
    terms: { depth: terms.depth, limits: terms.limits },
    messages: old.messages,
    status: { messageId: randomUUID(), text: "Received." },
    approvals: kept,
    attempts: 0,
    // A question that was open is asked afresh.
    pause:
      pause?.via === "restart"
        ? { ...pause, question: { ...pause.question, id: "" } }
        : pause && { ...pause, question: { id: "", text: "" }, waits: undefined, woken: "wait" },
    // It takes over the remote tasks that are still to be cancelled.
    progress: progress && { ...progress, ledger: {}, activeMs: 0, verdicts: undefined },
  };
}
