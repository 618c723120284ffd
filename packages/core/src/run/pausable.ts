import { isGraphInterrupt, isInvalidResume, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { serialize } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { BradkError, isControlFlow, messageOf } from "../errors.js";
import { answerInterrupts, interruptCount } from "../langgraph/pregel-config.js";
import { questionOfInterrupt } from "../questions/question.js";
import { answerOf, nextQuestion } from "./reviews.js";
import type { Run } from "./run.js";

/**
 * Runs the code of a node or a step, so that no `catch` inside it can lose a pause. Its calls of LangGraph's
 * `interrupt()` become our questions, whose answers are recorded under `name`. With no name they are left to LangGraph.
 */
export async function pausable<T>(
  run: Run,
  config: LangGraphRunnableConfig,
  name: string | undefined,
  work: () => T | Promise<T>,
): Promise<T> {
  const { questions, journal } = run;
  const keyOf = (index: number) => journal.questionId(digest(name, "interrupt", index));
  const answers: NonNullable<ReturnType<typeof answerOf>>[] = [];
  if (name !== undefined) {
    const next = () => run.task.pause && answerOf({ run, config }, keyOf(answers.length));
    for (let found = next(); found; found = next()) answers.push(found);
    const values = answers.map(({ value }) => value);
    answerInterrupts(config, values, (index) => answers[index]?.take());
  }
  const isAsking = () => name !== undefined && interruptCount(config) > answers.length;

  let result: T;
  try {
    result = await work();
  } catch (error) {
    run.waits.notePaused(journal.places.of(config));
    const answered = run.task.pause;
    if (isInvalidResume(error) && answered?.key === keyOf(answers.length - 1)) {
      const question = { ...answered.question, problem: messageOf(error) };
      questions.pause(config, { question, via: answered.via, key: answered.key });
    }
    questions.throwIfPaused(config);
    const interrupt = isAsking() ? [error, Object(error).cause].find(isGraphInterrupt)?.interrupts[0] : undefined;
    if (interrupt) {
      serialize(interrupt.value, "The value of interrupt()"); // refuses what would not come back
      const question = nextQuestion({ run, config }, questionOfInterrupt(keyOf(answers.length), interrupt));
      questions.pause(config, { question, via: "journal", key: question.id });
    }
    throw isAsking() && !isControlFlow(error) ? caughtInterrupt(run, error) : error;
  }
  questions.settle(config);
  if (isAsking()) throw caughtInterrupt(run);
  return result;
}

/** The error for an `interrupt()` that was caught. Its question is lost, so the run cannot pause for it. */
function caughtInterrupt(run: Run, cause?: unknown): unknown {
  // LangGraph writes an interrupt's value as JSON before anything of ours sees it.
  if (cause instanceof TypeError && /BigInt\n.*\n.*GraphInterrupt/.test(cause.stack ?? "")) {
    const problem = "The value of interrupt() holds a bigint, which JSON cannot carry.";
    return new BradkError("invalid_state", `${problem} Pass its digits as a string.`, { cause });
  }
  const fix = "Throw on what isControlFlow() is true of, or use ask().";
  const message = `A catch swallowed a call of interrupt(), so nobody was asked. ${fix}`;
  return run.control.stop(new BradkError("invalid_graph", message, { cause }));
}
