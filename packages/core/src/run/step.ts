import { isGraphInterrupt, isInvalidResume, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { isControlFlow, messageOf } from "../errors.js";
import { pauseFor, type Question, questionOfInterrupt } from "../human/question.js";
import { withAmbientConfig } from "./ambient-config.js";
import { activeRun } from "./current-run.js";
import { stepConfig } from "./pregel-config.js";
import type { Run } from "./run.js";
import { deserialize, serialize, serializeFailure, throwIfFailure } from "./serialization.js";

/**
 * Runs `work` once for this task. When the node runs again, after a pause or a crash, the recorded result is returned
 * instead. A failure is recorded too, and thrown again as an error with the same name, message and fields. Work that a
 * crash or an abort cut short runs again. Outside a run this just calls `work`.
 *
 * A result that cannot be stored, such as a function, is refused. Steps of one name are told apart by their
 * order, so give different names to steps that run side by side.
 *
 * @example const ticket = await step("open ticket", () => tracker.open(summary));
 */
export async function step<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  const active = activeRun();
  if (!active) return work();
  const { run, config } = active;
  const key = run.journal.nextKey(config, `step ${name}`);
  const recorded = run.journal.read(key);
  throwIfFailure(recorded);
  if (recorded !== undefined) return deserialize(recorded);
  run.throwIfOver();
  return run.track(async () => {
    const result = await isolated(run, config, key, work).catch(async (error) => {
      const cutShort = run.signal.aborted || config.signal?.aborted || error?.name === "AbortError";
      // A node that catches the error takes another path, and its replay has to take the same one.
      if (!cutShort && !isControlFlow(error)) await run.journal.write(key, serializeFailure(error));
      throw error;
    });
    await run.journal.write(key, await serialize(result, `The result of the step "${name}"`));
    return result;
  });
}

/** Calls `work` under a config of its own, and turns its calls of LangGraph's `interrupt()` into our questions. */
async function isolated<T>(run: Run, parent: LangGraphRunnableConfig, key: string, work: () => T | Promise<T>) {
  const answerKey = (index: number) => digest(key, "interrupt", index);
  const answers: unknown[] = [];
  for (
    let found = run.journal.readPlain(answerKey(0));
    found;
    found = run.journal.readPlain(answerKey(answers.length))
  ) {
    run.usedAnswers.add(answerKey(answers.length));
    answers.push(found.value);
  }
  const { config, interruptedItself } = stepConfig(parent, key, answers, step);
  try {
    return await withAmbientConfig(config, work);
  } catch (error) {
    const last = answerKey(answers.length - 1);
    const asked: Question | undefined = run.job.resume?.pause.question;
    if (isInvalidResume(error) && asked?.id === last) {
      pauseFor({ question: { ...asked, problem: messageOf(error) }, via: "journal", key: last });
    }
    const interrupt = isGraphInterrupt(error) && interruptedItself() ? error.interrupts[0] : undefined;
    if (!interrupt) throw error;
    const next = answerKey(answers.length);
    pauseFor({ question: questionOfInterrupt(next, interrupt), via: "journal", key: next });
  }
}
