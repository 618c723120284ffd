import { randomUUID } from "node:crypto";
import type { AgentInput, Part } from "../parts.js";
import { type Action, describeActions } from "../questions/actions.js";
import type { Pause } from "../questions/question.js";
import { isFinal, isWaiting, type StoredTask } from "../store/store.js";
import { type Bill, type Ledger, sumBills } from "../usage/bill.js";
import type { Allowance, Resource } from "../usage/budget.js";
import type { ContextTrimmed } from "./events.js";

/** Who sent the request, as authentication found. */
export interface Caller {
  name: string;
  /** A JWT's claims, or what your own hook returned. Of a JWT's, only those about rights are stored. */
  claims?: Record<string, unknown>;
}

/** A task that another agent runs for this one, and that has not ended. */
export interface RemoteTask {
  /** The name in the config. */
  agent: string;
  /** Absent until the agent has named it. */
  taskId?: string;
  /** The message that may have started it, by which it can be found until then. */
  messageId?: string;
  contextId?: string;
}

/** What a task keeps about itself from one run to the next. */
export interface Progress {
  ledger: Ledger;
  /** Time spent running, which leaves out waits for a person. */
  activeMs: number;
  /** By their key in the ledger. */
  remoteTasks: Record<string, RemoteTask>;
  contextTrimmed?: ContextTrimmed;
  /** What came of the approved calls, by the id of their question. */
  actions?: Readonly<Record<string, Action>>;
  /** Absent for a task that format 1 started. */
  format?: 2;
}

/** Content that is replaced by a stub in its task, if it is large. The stub's texts and parts are empty. */
export interface MaybeApart {
  /** In a stub, the packed content. */
  apart?: string;
}

/** One message of a task's history: the caller's, or a question of the agent's. */
export interface TaskMessage extends AgentInput, MaybeApart {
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
export interface TaskEnding {
  state: "failed" | "canceled" | "rejected";
  text: string;
  errorCode?: string;
}

/** What the caller has set for the task. */
export interface TaskTerms {
  /** How many agents are above this one. */
  depth: number;
  /** These can only tighten the config's. */
  limits: Allowance;
  timeoutMs?: number;
  share?: Allowance;
}

/** A webhook as a caller registers it. */
export interface WebhookConfig {
  id: string;
  url: string;
  token?: string;
  authentication?: { scheme: string; credentials: string };
  /** The version that it was registered in, which its notifications are in too. */
  version: "0.3" | "1.0";
}

/** A state that the task was in. */
export type Notice = Pick<Task, "state" | "status" | "updatedAt" | "pause">;

/** A webhook as it is stored. */
export interface Webhook extends WebhookConfig {
  /** The last state that needs no further notice. */
  noted?: Task["state"];
  /** Oldest first. Only the first is being tried. */
  pending: Notice[];
  /** How often the first notice has been tried. */
  tries: number;
  /** When it may next be tried. While a try is under way this is in the future, which keeps other replicas off it. */
  nextTryAt: number;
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
  terms: TaskTerms;
  /** The first is the task's input. Once a pause has been answered, the last is the reply. */
  messages: [TaskMessage, ...TaskMessage[]];
  status: { messageId: string; text: string; errorCode?: string; parts?: Part[] } & MaybeApart;
  answer?: { text: string; parts?: Part[]; asMessage?: boolean } & MaybeApart;
  /** The last pause, which is open while the task waits. */
  pause?: Pause & { expiresAt: number; question: MaybeApart };
  approvals: Approval[];
  progress?: Progress;
  /** The resources for which the run waits on its caller. */
  needs?: Resource[];
  /** How often it was started without getting any further. */
  attempts: number;
  /** Set once a stop is requested: its run is stopping and its remote tasks are being cancelled. */
  ending?: TaskEnding & { since: number };
  /** The next try at cancelling remote tasks that could not be reached when it ended. */
  cleanup?: { at: number; tries: number };
  /** Where its changes of state are pushed to. */
  webhooks?: Webhook[];
}

/** How long a run gets to stop, once that is requested, before any process may end the task. */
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

export function billOf(task: Task): Bill {
  return sumBills(Object.values(task.progress?.ledger ?? {}));
}

export function isExpired(task: Task): boolean {
  return isWaiting(task.state) && (task.pause?.expiresAt ?? Infinity) <= Date.now();
}
