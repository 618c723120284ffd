import { randomUUID } from "node:crypto";
import { type AgentInput, BradkError, type Runner } from "@bradk/core";
import { unlessAborted } from "@bradk/core/spi";
import type { AgentCallbacks } from "./agent-options.js";

/** A callback that always gives the same wrong answer would otherwise be asked for ever. */
const MAX_WRONG_ANSWERS = 5;

/** Runs one task to its answer, putting its questions to `onQuestion`. Any other ending is thrown. */
export async function runStandalone(
  runner: Runner,
  input: AgentInput,
  callbacks?: AgentCallbacks,
  signal?: AbortSignal,
) {
  const options = { threadId: randomUUID(), signal };
  let result = await runner.run(input, options);
  for (let wrong = 0; result.question; ) {
    const { question } = result;
    if (!callbacks?.onQuestion) {
      const fix = "Give it callbacks.onQuestion, or serve it.";
      throw new BradkError("unsupported", `The agent has nobody to ask: ${JSON.stringify(question.text)} ${fix}`);
    }
    wrong = question.problem ? wrong + 1 : 0;
    if (wrong === MAX_WRONG_ANSWERS) {
      throw new BradkError("invalid_input", `onQuestion gave ${wrong} wrong answers in a row. ${question.problem}`);
    }
    const answer = Promise.resolve(callbacks.onQuestion(question));
    const resume = await (signal ? unlessAborted(answer, signal) : answer).catch((cause) => {
      throw signal?.aborted ? new BradkError("canceled", "The task was canceled.", { cause }) : cause;
    });
    result = await runner.run([{ kind: "data", data: { resume: resume ?? null } }], options);
  }
  if (result.taskStatus === "completed") return result.content;
  const { code, cause } = result.error ?? { code: "canceled", cause: signal?.reason };
  throw BradkError.is(cause) ? cause : new BradkError(code, result.content, { cause });
}
