// What became of a turn's tool calls. It is read from their recorded results, so a replay finds the same.
import { BradkError } from "@bradk/core";
import type { ToolMessage } from "@langchain/core/messages";

/** What became of one tool call. */
export interface ToolOutcome {
  tool: string;
  /** `failed` is any error that the model was given, and `refused` is a person's no. */
  outcome: "succeeded" | "failed" | "refused";
  /** What the model was told, when the call did not succeed. */
  error?: string;
}

const REFUSED = "bradk_refused";

/** Marks an error result as a person's refusal. */
export function asRefusal(result: ToolMessage): ToolMessage {
  result.additional_kwargs[REFUSED] = true;
  return result;
}

/** Whether a result is an error, other than a person's refusal. */
export const hasFailed = (result: ToolMessage): boolean =>
  result.status === "error" && !result.additional_kwargs[REFUSED];

/** The outcome that a result stands for. */
export function outcomeOf(result: ToolMessage): ToolOutcome {
  const { name: tool = "", status } = result;
  if (status !== "error") return { tool, outcome: "succeeded" };
  return { tool, outcome: hasFailed(result) ? "failed" : "refused", error: result.text };
}

/** Whether a call has failed, and none has succeeded. */
export const allFailed = (results: ToolMessage[]): boolean =>
  results.some(hasFailed) && results.every(({ status }) => status === "error");

/** The tools' own words are for the log. Each cause holds its `result`, so that a retry of the task calls it again. */
export function allFailedError(results: ToolMessage[]): BradkError {
  const failed = results.filter(hasFailed);
  const names = [...new Set(failed.map(({ name }) => name))].join(", ");
  const causes = failed.map((result) => Object.defineProperty(new Error(result.text), "result", { value: result }));
  const message = `No tool call succeeded (${names} failed), so the model's answer was not used. Try again later.`;
  return new BradkError("tool_error", message, { cause: new AggregateError(causes, "The tools' errors") });
}
