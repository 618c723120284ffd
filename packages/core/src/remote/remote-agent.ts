import { BradkError } from "../errors.js";
import type { Part } from "../parts.js";
import type { Question } from "../questions/question.js";
import type { AgentCard } from "./connectors.js";

/** How a call of a remote agent ended. `unreachable` means that contact was never made, or was lost for good. */
export interface RemoteResult {
  taskStatus: "completed" | "input-required" | "auth-required" | "failed" | "rejected" | "canceled" | "unreachable";
  /** The answer, the question or the reason. */
  content: string;
  /** The data and files that came with it. */
  parts?: Part[];
  question?: Partial<Question>;
  errorCode?: string;
  /** Absent when the agent answered with a bare message. */
  taskId?: string;
  contextId?: string;
}

/** Whether a call that ended like this gave an answer or a question. */
export const isAnswered = (status: RemoteResult["taskStatus"]) => status === "completed" || status === "input-required";

/** Whether an agent refused a message for its files. A task that has failed over one may have done some of its work. */
export const refusesFiles = ({ taskId, errorCode }: RemoteResult): boolean =>
  errorCode === "unsupported_part" || (!taskId && (errorCode === "unsupported" || errorCode === "too_large"));

const STATUS_TEXTS: Record<RemoteResult["taskStatus"], string> = {
  completed: "completed the task",
  failed: "failed",
  rejected: "rejected the task",
  canceled: "canceled the task",
  unreachable: "is unreachable",
  "input-required": "needs an answer",
  "auth-required": "needs a credential",
};

/** A remote agent gave no answer. Its code is `remote_error`. */
export class RemoteAgentError extends BradkError {
  constructor(
    agent: string,
    /** How the call ended. */
    readonly result: RemoteResult,
  ) {
    super("remote_error", `${agent} ${STATUS_TEXTS[result.taskStatus]}${result.content ? `: ${result.content}` : "."}`);
  }
}

/** Options of one call. */
export interface RemoteCallOptions {
  /**
   * By default the remote agent's questions go up to our own caller, and the answers back down. With false, the call
   * ends as `input-required`, and this task's next call of the agent is the reply.
   */
  relayQuestions?: boolean;
  /** Gets each progress text, in place of our caller. */
  onStatus?(text: string): void;
}

/** An agent under `remote-agents`. */
export interface RemoteAgent {
  /** The official name once it is known. */
  readonly name: string;
  /** Undefined until the agent has been reached. */
  readonly card: AgentCard | undefined;
  /**
   * Has the agent do a task as part of the running one: its progress reaches our caller, its usage joins our bill, and
   * our budget and cancel hold for it. One conversation of ours keeps to one of its. It works only inside a run.
   *
   * @throws A `RemoteAgentError` when the agent gives neither an answer nor a question.
   */
  call(message: string | Part[], options?: RemoteCallOptions): Promise<RemoteResult>;
}
