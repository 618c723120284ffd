import { z } from "zod";
import { inputSchemaOf } from "../data/input-schema.js";
import { digest } from "../digest.js";
import { invalidGraph } from "../errors.js";
import type { Question } from "../questions/question.js";
import type { Wait } from "../questions/wait.js";
import { requireRun } from "../run/current-run.js";
import type { AnswerSource } from "../run/questions.js";
import { plainName } from "../settings/auth-settings.js";
import { describeIssues } from "../state/task-result.js";

/** Options of `ask`. */
export interface AskOptions<Answer> {
  /** What the answer must be. A reply that does not fit leaves the task waiting and says why. */
  schema?: z.ZodType<Answer>;
  /** How long the question stays open. The default is `limits.question-timeout`. */
  expiresInMs?: number;
  /** The role whose holders answer, in place of the caller. Whoever asked for the task cannot, even with that role. */
  by?: string;
}

/**
 * Asks the caller a question, from a node or a tool. The task waits as `input-required`; when the reply comes the node
 * runs again from its start and `ask` returns the answer. Model calls, tool calls and remote calls made through bradk
 * are not repeated; put any other side effect that comes first in a `step`. An answer belongs to the question's exact
 * text, so what the text is made from must come out the same each time, or from a `step`.
 *
 * @example const count = ask("How many?", { schema: z.int().min(1) });
 */
export function ask<Answer = string>(text: string, options?: AskOptions<Answer>): NoInfer<Answer>;
export function ask(text: string, { schema = z.string(), expiresInMs, by }: AskOptions<unknown> = {}): unknown {
  const question = { text, schema: inputSchemaOf(schema), expiresInMs, ...(by !== undefined && { by: checkRole(by) }) };
  const { answer, askAgain } = askQuestion(`ask ${digest(text)}`, question);
  // Refinements are not in the JSON Schema that the reply was first checked against.
  const parsed = schema.safeParse(answer);
  return parsed.success ? parsed.data : askAgain(`That answer does not fit: ${describeIssues(parsed.error)}`);
}

/** An empty role, as from a variable that is not set, must not come to mean that the requester answers. */
export function checkRole(by: string): string {
  if (plainName.safeParse(by).success) return by;
  throw invalidGraph('The option by must be the name of one role, such as "sre-lead".');
}

/** Returns the answer to the next question of this `name` in the running node or step, or pauses the run for it. */
export function askQuestion(
  name: string,
  fields: Omit<Question, "id"> & { id?: string },
  waits?: Wait[],
): AnswerSource & { id: string; answer: unknown; askAgain(problem: string): never } {
  const { run, config } = requireRun("Asking a person");
  const key = run.journal.nextKey(config, name);
  const question = { ...fields, id: fields.id ?? run.journal.questionId(key) };
  const pause = (problem?: string) =>
    run.questions.pause(config, { question: { ...question, ...(problem && { problem }) }, via: "journal", key, waits });
  const { value: answer } = run.questions.answerTo(config, key) ?? pause();
  const askAgain = (problem: string) => {
    // Left in the journal, it would be looked at again by each replay, and might pass some day.
    run.journal.remove(key);
    return pause(problem);
  };
  return { ...run.questions.sourceOf(key), id: question.id, answer, askAgain };
}
