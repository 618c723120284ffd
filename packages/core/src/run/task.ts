import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { AgentInput, Part } from "../parts.js";
import { type Action, type Approval, describeActions } from "../questions/actions.js";
import type { Answerer, Pause, Question } from "../questions/question.js";
import type { Wait } from "../questions/wait.js";
import { isFinal, isWaiting, type StoredTask } from "../store/store.js";
import { type Bill, type Ledger, sumBills } from "../usage/bill.js";
import type { Allowance, Resource } from "../usage/budget.js";
import type { ContextTrimmed } from "./events.js";

/** Who sent the request, as authentication found. */
export interface Caller {
  name: string;
  /** A JWT's claims, or what your own hook returned. Of a JWT's, only those about rights are stored. */
  claims?: Record<string, unknown>;
  /** From `auth.roles`, a JWT's `roles-claim`, or your own hook. */
  roles?: string[];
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
  /** The verdicts that its workers have reported, by the same ids. */
  verdicts?: Readonly<Record<string, Approval>>;
  /** Stands for the conversation's state as the task's first run found it. */
  memory?: string;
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
  /** In a stub, how its text starts. */
  preview?: string;
  referenceTaskIds?: string[];
  extensions?: string[];
}

/** An event that was sent to a task, and that it has not taken yet. */
export interface PendingEvent extends MaybeApart {
  id: string;
  name: string;
  at: number;
  data: unknown;
}

/** A task's last pause, which is open while the task waits or sleeps. */
export interface TaskPause extends Pause {
  question: Question & MaybeApart;
  expiresAt: number;
  askedAt?: number;
  /** Set when it ended with no reply: a wait of its own was over, or the worker that asked has moved on. */
  woken?: "wait" | "worker";
  /** Who gave the reply. */
  answerer?: Answerer;
}

/** A question that the program's `onQuestion` has yet to take. */
export interface UntoldQuestion
  extends Pick<TaskPause, "question" | "expiresAt">,
    Pick<Webhook, "tries" | "nextTryAt"> {}

/** How a task is to end without an answer. */
export interface TaskEnding {
  state: "failed" | "canceled" | "rejected";
  text: string;
  errorCode?: string;
  /** Set on an operator's cancel, which no retry may undo. */
  byOperator?: boolean;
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
  /** The person whom `caller`, a relay, says that it works for. */
  requester?: string;
  /** Which of its own callers `caller` says that it works for. That keeps their memories apart, and grants nothing. */
  onBehalfOf?: { key: string; name?: string };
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
  pause?: TaskPause;
  approvals: Approval[];
  /** The latest answers to questions that were for a role. `owner` stands for whoever sent one. */
  answers?: (Answerer & { questionId: string; owner: string })[];
  /** The task that this one goes on from, and the first of that line. */
  retryOf?: { taskId: string; firstId: string };
  /** The task that goes on from this one. */
  retriedAs?: string;
  /** Oldest first. */
  events?: PendingEvent[];
  untold?: UntoldQuestion[];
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
export const MAX_HISTORY = 200;

/** The task in a new state. One that ends without an answer says which approved actions have run. */
export function withStatus(task: Task, state: Task["state"], words: string, errorCode?: string): Task {
  const text = isFinal(state) && state !== "completed" ? describeActions(words, task.progress?.actions) : words;
  const status = { messageId: randomUUID(), text, errorCode };
  // A worker's task is canceled when its supervisor fails, and goes on when that is retried.
  const keepsSteps =
    state === "failed" || (state === "canceled" && task.terms.depth > 0 && !task.ending?.byOperator) || undefined;
  return { ...task, state, status, keepsSteps, needs: undefined, updatedAt: Math.max(Date.now(), task.updatedAt) };
}

export function withMessage(task: Task, message: TaskMessage): Task {
  const [first, ...rest] = task.messages;
  return { ...task, messages: [first, ...[...rest, message].slice(-MAX_HISTORY)] };
}

/** The task with a verdict on its open question recorded, if that is an approval. `edit` is the approver's arguments. */
export function withVerdict(task: Task, verdict: Pick<Approval, "verdict" | "by" | "reason">, edit?: object): Task {
  const { question, askedAt } = task.pause ?? {};
  if (!isWaiting(task.state) || !question?.approval) return task;
  const { tool, arguments: proposed } = question.approval;
  const call = { tool, arguments: edit ?? proposed, ...(edit && { proposedArguments: proposed }) };
  const approval = { questionId: question.id, ...call, ...verdict, role: question.by, askedAt, at: Date.now() };
  return { ...task, approvals: [...task.approvals, approval] };
}

/**
 * The verdicts on a task's calls and its workers'. A question may be answered at any level, and the one that counts is
 * the worker's. Without a role, a worker may know only its supervisor, so ours then stays if it agrees.
 */
export function approvalsOf({ approvals, progress }: Task): Approval[] {
  if (!progress?.verdicts) return approvals;
  const all = new Map(approvals.map((approval) => [approval.questionId, approval]));
  for (const theirs of Object.values(progress.verdicts)) {
    const ours = all.get(theirs.questionId);
    const agrees = ours?.verdict === theirs.verdict && isDeepStrictEqual(ours.arguments, theirs.arguments);
    if (!agrees || (theirs.role && theirs.by !== ours.by)) all.set(theirs.questionId, theirs);
  }
  return [...all.values()].sort((a, b) => a.at - b.at);
}

/** What keys and message ids are made from, so that a retry has the same ones. */
export const firstIdOf = ({ id, retryOf }: Task): string => retryOf?.firstId ?? id;

/** Who asked for the task: the person whom a relay has named, or else its caller. Undefined with no auth. */
export const requesterOf = (task: Task): string | undefined => task.requester ?? task.caller?.name;

/** The waits that are open, beside any question. */
export function waitsOf({ state, pause, ending }: Pick<Task, "state" | "pause" | "ending">): Wait[] {
  return ((isWaiting(state) || state === "sleeping") && !ending && pause?.waits) || [];
}

/** The state that callers are shown. */
export const shownState = (state: Task["state"]) => (state === "sleeping" ? "working" : state);

export function billOf(task: Task): Bill {
  return sumBills(Object.values(task.progress?.ledger ?? {}));
}

export function isExpired(task: Task): boolean {
  return isWaiting(task.state) && (task.pause?.expiresAt ?? Infinity) <= Date.now();
}
