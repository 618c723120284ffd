// Who may do what with a task. Every door comes through here, and docs/security.md has the table.
import { BradkError } from "../errors.js";
import type { Answerer } from "../questions/question.js";
import type { Task } from "../run/task.js";
import { isFinal, isWaiting } from "../store/store.js";
import { canRetry } from "./retry.js";
import { isProgramOwner, ownerOf, type Sender } from "./sender.js";

/**
 * `reply` is trying to answer, and being told if it is too late; `answererOf` then says whether the answer counts.
 * `amend` is changing webhooks or a share of the budget.
 */
export type TaskAction = "read" | "reply" | "cancel" | "send-event" | "retry" | "amend";

/** Sees every task, and may cancel it, retry it and send it events. It approves nothing. */
export const OPERATOR = "operator";
/** An agent that is trusted to say who the requester and the approver are. */
export const RELAY = "relay";

/** The same for a task that does not exist and for one that the sender may not see. */
export const taskNotFound = () => new BradkError("not_found", "The task was not found.");

export const holds = ({ caller }: Sender, role: string | undefined): boolean =>
  role !== undefined && caller?.roles?.includes(role) === true;

/** With no auth, the tasks that the program started are everyone's, as all others are. */
export const owns = (sender: Sender, { owner }: Task): boolean =>
  owner === ownerOf(sender) || (!sender.caller && isProgramOwner(owner));

/** The role that the task's open question is for. */
const openRole = ({ state, pause }: Task) => (isWaiting(state) ? pause?.question.by : undefined);

function sees(sender: Sender, task: Task): boolean {
  if (owns(sender, task) || holds(sender, OPERATOR) || holds(sender, openRole(task))) return true;
  return task.answers?.some(({ owner }) => owner === ownerOf(sender)) === true;
}

/** Whether one of the task's questions was for a role of the sender's. */
function wasAsked(sender: Sender, { pause, answers = [], approvals, progress }: Task): boolean {
  const records = [...answers, ...approvals, ...Object.values(progress?.verdicts ?? {})];
  return holds(sender, pause?.question.by) || records.some(({ role }) => holds(sender, role));
}

function isAllowed(sender: Sender, action: TaskAction, task: Task): boolean {
  if (action === "read") return sees(sender, task);
  if (action === "reply") return sees(sender, task) || wasAsked(sender, task);
  return owns(sender, task) || (action !== "amend" && holds(sender, OPERATOR));
}

/** Returns the task if the sender may do this. Otherwise it throws `not_allowed`, or `not_found` if it may not even see it. */
export function authorize(sender: Sender, action: TaskAction, task: Task | undefined): Task {
  if (task && isAllowed(sender, action, task)) return task;
  if (!task || !sees(sender, task)) throw taskNotFound();
  const others = action === "amend" ? "" : ", or an operator,";
  throw new BradkError("not_allowed", `Only the task's own caller${others} may do that.`);
}

/** A relay is told the real errors of its own tasks, to pass on to its operators. */
export const seesErrors = (sender: Sender, task: Task): boolean =>
  holds(sender, OPERATOR) || (holds(sender, RELAY) && owns(sender, task));

/** Whoever only answers a question is not shown the requester's conversation. */
export const seesContent = (sender: Sender, task: Task): boolean => owns(sender, task) || holds(sender, OPERATOR);

/** What the sender could do with a task now. */
export function rightsOf(sender: Sender, task: Task) {
  const isOpen = !isFinal(task.state) && !task.ending;
  return {
    answer: isOpen && isWaiting(task.state) && !("problem" in answererOf(sender, task)),
    cancel: isOpen && isAllowed(sender, "cancel", task),
    retry: canRetry(task) && !task.retriedAs && isAllowed(sender, "retry", task),
  };
}

/** Whose answer to the open question this would be, or why it would not count. `named` is the message's own claim. */
export function answererOf(
  sender: Sender,
  task: Task,
  named?: Answerer,
): { answerer?: Answerer } | { problem: string } {
  const role = openRole(task);
  const isOwner = owns(sender, task);
  const vouched = isOwner && holds(sender, RELAY) ? named : undefined;
  const name = vouched?.name ?? sender.caller?.name;
  if (role === undefined) {
    if (!isOwner) return { problem: "Only the task's own caller may answer this question." };
    return { answerer: name === undefined ? undefined : { name } };
  }
  const rule = `This question is for someone with the role "${role}"`;
  // By name alone, so that nobody approves their own request with a second credential. What any caller says of
  // whom it works for counts here, since that can only take a right away.
  const isRequester = [task.requester, task.caller?.name, task.onBehalfOf?.name].includes(name);
  if (named && !vouched && isOwner)
    return { problem: `${rule}, and only a caller with the role "${RELAY}" can pass on their answer.` };
  if (name === undefined) return { problem: `${rule}, and with no auth nobody has one.` };
  if (isRequester) return { problem: `${rule}, other than whoever asked for the task.` };
  return (vouched ? vouched.role === role : holds(sender, role))
    ? { answerer: { name, role } }
    : { problem: `${rule}.` };
}
