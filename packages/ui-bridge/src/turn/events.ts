import type { Bill, Part, Question } from "@bradk/core";
import { billToWire, questionToWire, shownState, type Task } from "@bradk/core/runtime";
import { questionKey } from "./request.js";

/** A call of a tool. `input` is `{}` where the caller may not see it. */
export interface Call {
  id: string;
  name: string;
  input: unknown;
}

/** How a call ended. `output` is the result where the caller may see it, and otherwise a sentence. */
export interface CallResult {
  outcome: "succeeded" | "failed" | "refused";
  output: unknown;
}

/** A task's open question. An approval's call has `key` as its id. */
export interface OpenQuestion extends Question {
  key: string;
  expiresAt: number;
  /** False when it is for a role, which the requester never answers. */
  canAnswer: boolean;
}

/** What happens in a turn, in no protocol's terms. `start` is first, and `end` or `error` is last. */
export type TurnEvent =
  | { type: "start"; task: Task; unread?: string }
  | { type: "status"; text: string; waiting?: object }
  /** More of the answer. */
  | { type: "text"; delta: string }
  /** The text so far is not the answer. */
  | { type: "discard" }
  | { type: "call"; call: Call; result?: CallResult }
  | { type: "part"; id: string; part: Exclude<Part, { kind: "text" }> }
  | { type: "end"; task: Task; bill: Bill; question?: OpenQuestion }
  /** The stream cannot go on. The task may. */
  | { type: "error"; code: string; message: string };

/** What both protocols say of a task at the end of a stream. */
export function summaryOf(task: Task, bill: Bill) {
  return { task_id: task.id, state: shownState(task.state), ...billToWire(bill) };
}

/** What both protocols say of a question: A2A's `interrupt`, and more. */
export function detailsOf(question: OpenQuestion) {
  return { ...questionToWire(question, question.expiresAt), text: question.text, can_answer: question.canAnswer };
}

/** The error of a task that has failed or was rejected. */
export function failureOf({ state, status }: Task) {
  const hasFailed = state === "failed" || state === "rejected";
  return hasFailed ? { code: status.errorCode ?? state, message: status.text } : undefined;
}

/** The call that a question asks to approve. */
export function callOf(task: Task, { id, approval }: Question): Call | undefined {
  return approval && { id: questionKey(task.id, id), name: approval.tool, input: approval.arguments ?? {} };
}
