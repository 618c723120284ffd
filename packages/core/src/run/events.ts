import type { ErrorCode } from "../errors.js";
import type { Part } from "../parts.js";
import type { Question } from "../questions/question.js";
import type { Bill, ModelUsage } from "../usage/bill.js";

/** How a run ended. */
export interface RunResult {
  taskStatus: "completed" | "input-required" | "auth-required" | "failed" | "rejected" | "canceled";
  /** The answer, the question or the reason. It is safe to show to the caller. */
  content: string;
  parts?: Part[];
  asMessage?: boolean;
  /** Set when the run waits for a reply. */
  question?: Question;
  /** Set when it failed. `cause` is what was thrown, which is for your log and not for the caller. */
  error?: { code: ErrorCode; cause?: unknown };
  /** The whole task so far, across pauses. */
  usage: Bill;
  /** Set when part of the conversation was kept from a model, to fit its context window. */
  contextTrimmed?: ContextTrimmed;
}

/** The most that was left out of any one model call of a task. */
export interface ContextTrimmed {
  droppedMessages: number;
  shortenedResults: number;
}

/** The start or end of a node, or of a call to a model, a tool or a remote agent. */
export interface ActivityEvent {
  type: "node" | "model" | "tool" | "agent";
  phase: "start" | "end";
  /** The same on a start and its end. */
  id: string;
  /** The activity that this one runs inside. */
  parentId?: string;
  name: string;
  /** Milliseconds since the epoch. */
  at: number;
  /** On a start: the messages, arguments or query. */
  input?: unknown;
  /** On an end: the result. */
  output?: unknown;
  /** On an end: the message of what went wrong. */
  error?: string;
  /** On an end: it stopped for a question, and starts again after the reply. */
  paused?: boolean;
  /** On a model call: its provider, where LangChain names one. */
  provider?: string;
  /** On the end of a model call. */
  usage?: ModelUsage;
}

/** Writes the task's answer live. */
export interface AnswerWriter {
  write(text: string): void;
  close(): void;
}

/** What happens before a run's result. Later releases may add types, so ignore those that you do not know. */
export type LiveEvent =
  | { type: "status"; text: string }
  /** Live text of the answer, `offset` characters into it. Offset 0 starts it afresh; the result has the last word. */
  | { type: "token"; text: string; offset: number }
  /** The whole task's bill so far. */
  | { type: "usage"; usage: Bill }
  | ActivityEvent;

/** What `Runner.stream` yields: progress, then exactly one result. */
export type RunEvent = LiveEvent | { type: "result"; result: RunResult };
