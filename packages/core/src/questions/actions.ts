import { AIMessage, type BaseMessage, HumanMessage } from "@langchain/core/messages";

/** A tool call that a person was asked about, and what came of it. */
export interface Action {
  tool: string;
  arguments: unknown;
  /** `unknown` while it runs, and for good if it was cut short. */
  outcome: "succeeded" | "failed" | "unknown" | "not-run";
}

/** What became of one request to run a tool. */
export interface Approval {
  questionId: string;
  tool: string;
  /** Those that the verdict is on. */
  arguments: unknown;
  /** Those that were asked about, if the approver changed them. */
  proposedArguments?: unknown;
  verdict: "approved" | "refused" | "expired" | "canceled";
  /** Who answered; null with no auth, or when nobody did. */
  by: string | null;
  /** The role that the question was for. */
  role?: string;
  askedAt?: number;
  at: number;
  reason?: string;
}

/** An earlier turn of the conversation that ended without an answer, after approved actions had run. */
export interface UnfinishedTurn {
  taskId: string;
  /** The text of the message that started it. */
  query: string;
  actions: Action[];
}

const OUTCOMES = { succeeded: "succeeded", failed: "failed", unknown: "may or may not have taken effect" };
const ARGUMENT_CHARS = 500;

/** A call as a sentence names it. */
export function describeCall({ tool, arguments: args }: Pick<Action, "tool" | "arguments">): string {
  const json = JSON.stringify(args) ?? "";
  const shown =
    json.length > ARGUMENT_CHARS ? `${json.slice(0, ARGUMENT_CHARS).replace(/[\ud800-\udbff]$/, "")}…` : json;
  return `${tool} with arguments ${shown}`;
}

/** The question whether a call may run. */
export function approvalText({ tool, arguments: args }: Pick<Action, "tool" | "arguments">): string {
  return `Approve ${tool} with arguments ${JSON.stringify(args)}? Answer yes or no.`;
}

/** What the model is told about a call that a person refused. */
export function refusalText(tool: string, { reason }: { reason?: string }): string {
  return `The user refused this call of ${tool}${reason ? ` (${reason})` : ""}, so it was not run. Do not try it again.`;
}

/** `text`, followed by a sentence for each of the actions that has run. */
export function describeActions(text: string, actions: Readonly<Record<string, Action>> | Action[] = []): string {
  const sentences = Object.values(actions).flatMap((action) =>
    action.outcome === "not-run"
      ? []
      : `The approved call of ${describeCall(action)} ran, and ${OUTCOMES[action.outcome]}.`,
  );
  // A worker's failure may have said it already.
  return [text, ...sentences.filter((sentence) => !text.includes(sentence))].join("\n");
}

/** What tells a model of such turns, so that it does not propose their actions again. */
export function unfinishedMessages(turns: readonly UnfinishedTurn[]): BaseMessage[] {
  return turns.flatMap(({ taskId, query, actions }) => [
    new HumanMessage({ id: `${taskId}-query`, content: query || "(A message with no text.)" }),
    new AIMessage({
      id: `${taskId}-actions`,
      content: describeActions("That turn ended before I could answer.", actions),
    }),
  ]);
}
