// What one agent sends another, and what it hears back, whichever protocol carries it.
import type { Part } from "../parts.js";
import type { Action, Approval } from "../questions/actions.js";
import type { Answerer, Question } from "../questions/question.js";
import type { Waiting } from "../questions/wait.js";
import type { Bill, Usage } from "../usage/bill.js";
import type { Allowance, Resource } from "../usage/budget.js";

/** What a calling agent asks of the task that it starts or answers. */
export interface RemoteTerms {
  /** How many agents are above the task. */
  depth: number;
  /** The running time that the caller has left. */
  timeoutMs: number;
  /** The task's share of the caller's budget, which it may ask to have topped up. */
  share?: Allowance;
  /** The agent's own task that this one is to go on from. An agent that cannot starts afresh. */
  retryOf?: string;
  /** Who asked for the work. It is for bradk's agents alone, as the next three are. */
  requester?: string;
  /** Differs for each of the caller's own callers, whose long-term memories the agent keeps apart by it. */
  memoryKey?: string;
  /** The name of the person at the very top, even if nobody vouches for it. */
  person?: string;
  /** On a reply: who gave it. */
  approver?: Answerer;
}

/** A message for a remote agent. */
export interface RemoteMessage {
  /** The same when it is sent again after a crash. */
  messageId: string;
  contextId: string;
  parts: Part[];
  /** Set on a reply. Without it the message starts a task, and must not be taken for a reply. */
  replyTo?: { taskId?: string; questionId?: string };
  terms: RemoteTerms;
}

/** What a remote task reports. */
export interface RemoteUpdate {
  /** Absent for a bare message, and where the protocol has no task ids. */
  taskId?: string;
  contextId?: string;
  state: "working" | "input-required" | "auth-required" | "completed" | "failed" | "rejected" | "canceled";
  /** Progress while working; else the whole answer, the question or the reason. */
  text?: string;
  /** The data and files of an answer. */
  parts?: Part[];
  question?: Partial<Question>;
  errorCode?: string;
  /** The outcomes of its approved calls, by the id of their question. */
  actions?: Record<string, Action>;
  /** The verdicts on its calls. */
  approvals?: Approval[];
  /** Set while it sleeps. */
  waiting?: Waiting;
  /** The remote task's whole bill so far. */
  bill?: Bill;
  /** From an agent that sends no `bill`: what it spent since its last update. */
  usage?: Usage;
  /** The task has spent its share of these, and waits for `grant`. */
  needs?: Resource[];
}
