import { randomUUID } from "node:crypto";
import type { AgentInput, Bill, Caller, Part } from "@bradk/core";
import { describeActions, type Pause, type Progress, sumBills } from "@bradk/core/runtime";
import { type Allowance, isFinal, isWaiting, type Resource, type StoredTask } from "@bradk/core/spi";
import { deliveryTimes, type Webhook, withNotices } from "../push/webhook.js";

/** One message of a task's history: the caller's, or a question of the agent's. */
export interface TaskMessage extends AgentInput {
  role: "user" | "agent";
  messageId: string;
  referenceTaskIds?: string[];
  extensions?: string[];
}

/** What became of one request to run a tool. */
export interface Approval {
  questionId: string;
  tool: string;
  arguments: unknown;
  verdict: "approved" | "refused" | "expired" | "canceled";
  /** The caller who answered; null with no auth, or when nobody did. */
  by: string | null;
  at: number;
  reason?: string;
}

/** How a task is to end without an answer. */
export interface Ending {
  state: "failed" | "canceled" | "rejected";
  text: string;
  errorCode?: string;
}

/** What the caller has set for the task. */
export interface Terms {
  depth: number;
  limits: Allowance;
  timeoutMs?: number;
  share?: Allowance;
}

/** A task as it is stored. Later releases must go on reading this shape, so only add optional fields. */
export interface Task extends StoredTask {
  createdAt: number;
  /** Goes up with every write. */
  revision: number;
  caller?: Caller;
  /** The claims that `caller` leaves out. Only the process that took the last message has them, under `id`. */
  withheldClaims?: { id: string; names: string[] };
  /** Whether its sender may be a stranger to the other tasks of its conversation, and so must not learn their ids. */
  byIdOnly?: boolean;
  /** Names the last message's credential, if it is to be forwarded. The credential itself is never stored. */
  credentialId?: string;
  /** Whether other tasks may be ahead of it in its conversation. */
  joinedConversation: boolean;
  /** Whether the last message's sender wants the answer token by token. */
  liveTokens: boolean;
  /** The W3C trace headers of the last message that had any. */
  trace?: Record<string, string>;
  terms: Terms;
  /** The first is the task's input. Once a pause has been answered, the last is the reply. */
  messages: [TaskMessage, ...TaskMessage[]];
  status: { messageId: string; text: string; errorCode?: string; parts?: Part[] };
  answer?: { text: string; parts?: Part[]; asMessage?: boolean };
  /** The last pause, which is open while the task waits. */
  pause?: Pause & { expiresAt: number };
  approvals: Approval[];
  progress?: Progress;
  /** The resources for which the run waits on its caller. */
  needs?: Resource[];
  /** How often it was started without getting any further. */
  attempts: number;
  /** Set once the task is doomed: its run is stopping and its remote tasks are being cancelled. */
  ending?: Ending & { since: number };
  /** The next try at cancelling remote tasks that could not be reached when it ended. */
  cleanup?: { at: number; tries: number };
  /** Where its changes of state are pushed to. */
  webhooks?: Webhook[];
}

/** How long a doomed task's run gets to stop before any process may end the task. */
export const ENDING_GRACE_MS = 2000;

/** A task's history keeps its first message and this many of the latest. */
const MAX_HISTORY = 200;

/** The task in a new state. One that ends without an answer says which approved actions have run. */
export function withStatus(task: Task, state: Task["state"], words: string, errorCode?: string): Task {
  const text = isFinal(state) && state !== "completed" ? describeActions(words, task.progress?.actions) : words;
  const status = { messageId: randomUUID(), text, errorCode };
  return { ...task, state, status, needs: undefined, updatedAt: Math.max(Date.now(), task.updatedAt) };
}

export function withMessage(task: Task, message: TaskMessage): Task {
  const [first, ...rest] = task.messages;
  return { ...task, messages: [first, ...[...rest, message].slice(-MAX_HISTORY)] };
}

/** The task with a verdict on its open question recorded, if that is an approval. */
export function withVerdict(task: Task, verdict: Pick<Approval, "verdict" | "by" | "reason">): Task {
  const question = task.pause?.question;
  if (!isWaiting(task.state) || !question?.approval) return task;
  return {
    ...task,
    approvals: [...task.approvals, { questionId: question.id, ...question.approval, ...verdict, at: Date.now() }],
  };
}

/** The task as it is to be written: its next revision, what its webhooks are owed, and when it next needs attention. */
export function stamped(draft: Task): Task {
  const task = withNotices(draft);
  const times = [
    isWaiting(task.state) ? task.pause?.expiresAt : undefined,
    task.ending && !isFinal(task.state) ? task.ending.since + ENDING_GRACE_MS : undefined,
    task.cleanup?.at,
    ...deliveryTimes(task),
  ].filter((time) => time !== undefined);
  return { ...task, revision: task.revision + 1, dueAt: times.length > 0 ? Math.ceil(Math.min(...times)) : undefined };
}

export function billOf(task: Task): Bill {
  return sumBills(Object.values(task.progress?.ledger ?? {}));
}

export function isExpired(task: Task): boolean {
  return isWaiting(task.state) && (task.pause?.expiresAt ?? Infinity) <= Date.now();
}
