import { BradkError } from "../errors.js";
import type { Answerer } from "../questions/question.js";
import { readReply, verdictOf } from "../questions/reply.js";
import {
  approvalsOf,
  isExpired,
  MAX_HISTORY,
  type Task,
  type TaskMessage,
  type TaskTerms,
  withMessage,
  withStatus,
  withVerdict,
} from "../run/task.js";
import { isFinal, isWaiting } from "../store/store.js";
import { tighter } from "../usage/budget.js";
import { answererOf, authorize, owns } from "./authorize.js";
import { ownerOf, type Sender } from "./sender.js";

/** A message that is meant to answer a task's question. */
export interface Reply {
  sender: Sender;
  message: Omit<TaskMessage, "role">;
  /** The only question that it can answer: the one it names, or the one that was open when it arrived. */
  questionId: string | undefined;
  /** Whom the message names as its author. */
  approver: Answerer | undefined;
  terms: Omit<TaskTerms, "depth">;
  /** Refuses an answer that does not fit, where otherwise the question would be asked again. */
  strict?: boolean;
}

/** The task with a reply taken, and ready to run. It throws if the reply is too late, or not the sender's to give. */
export function withReply(task: Task, reply: Reply): Task {
  const { sender, message, questionId = "" } = reply;
  const pause = openPause(authorize(sender, "reply", task), reply.questionId);
  const judged = answererOf(sender, task, reply.approver);
  if ("problem" in judged) throw new BradkError("not_allowed", judged.problem);
  const { answerer } = judged;
  const read = readReply(pause.question, message);
  if ("problem" in read && reply.strict) throw new BradkError("invalid_input", read.problem);
  const verdict = pause.question.approval && "answer" in read ? verdictOf(read.answer) : undefined;
  const recorded = verdict
    ? withVerdict(
        task,
        { verdict: verdict.approved ? "approved" : "refused", by: answerer?.name ?? null, reason: verdict.reason },
        verdict.arguments,
      )
    : task;
  const answer = answerer?.role && { ...answerer, questionId, owner: ownerOf(sender) };
  return {
    ...withStatus(withMessage(recorded, { ...message, role: "user" }), "working", "Received."),
    pause: { ...pause, answerer },
    ...(answer && { answers: [...(task.answers ?? []), answer].slice(-MAX_HISTORY) }),
    terms: owns(sender, task) ? withTerms(task, reply.terms) : task.terms,
    attempts: 0,
  };
}

/** The pause that a reply to this question ends. */
function openPause(task: Task, questionId: string | undefined) {
  const { pause } = task;
  const isOpen = isWaiting(task.state) && !task.ending && pause !== undefined && pause.question.id === questionId;
  if (isOpen && !isExpired(task)) return pause;
  const name =
    approvalsOf(task).findLast((each) => each.questionId === questionId)?.by ??
    task.answers?.findLast((each) => each.questionId === questionId)?.name;
  const isSettledBelow = pause?.woken === "worker" && pause.question.id === questionId;
  const where = name ? `by ${name}` : isSettledBelow && "at the agent that asked it";
  const answered = where && !isOpen ? `That question was already answered ${where}. ` : "";
  throw new BradkError("not_waiting", answered + whyClosed(task, questionId));
}

function whyClosed(task: Task, questionId: string | undefined): string {
  const { state, ending, status } = task;
  if (isExpired(task) || (ending ?? status).errorCode === "question_expired")
    return "The question expired before this reply came. Start a new task.";
  if (isFinal(state) || ending)
    return `The task is ${ending?.state ?? state}, and takes no more messages. Start a new one.`;
  if (state === "sleeping") return `Task ${task.id} is not waiting for a reply. ${status.text}`;
  if (task.pause?.woken === "wait" && task.pause.question.id === questionId)
    return "The task is running a branch beside that question. Send the answer again in a moment.";
  if (!isWaiting(state)) return "The task is running, and is not waiting for a reply.";
  return "This reply is not for the question that is open now. Get the task to see that one.";
}

function withTerms(
  { terms, progress }: Task,
  { limits, share, timeoutMs: leftMs = Infinity }: Reply["terms"],
): TaskTerms {
  const timeoutMs = Math.min(terms.timeoutMs ?? Infinity, (progress?.activeMs ?? 0) + leftMs);
  return {
    ...terms,
    limits: tighter(terms.limits, limits),
    share: share ?? terms.share,
    timeoutMs: Number.isFinite(timeoutMs) ? timeoutMs : undefined,
  };
}
