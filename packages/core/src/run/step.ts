import { BradkError, isControlFlow, messageOf } from "../errors.js";
import { stepConfig } from "../langgraph/pregel-config.js";
import { redactorOf } from "../secrets/agent-secrets.js";
import { withAmbientConfig } from "./ambient-config.js";
import { type ActiveRun, activeRun } from "./current-run.js";
import { pausable } from "./pausable.js";
import { deserialize, serialize } from "./serialization.js";

/**
 * Runs `work` once for this task. When the node runs again, after a pause or a crash, the recorded result is returned
 * instead. A failure is recorded too, and thrown again as an error with the same name and message. Work that a crash or an abort
 * cut short runs again. Outside a run this just calls `work`.
 *
 * The result must be JSON, LangChain messages, or maps and sets of those. Steps of one name are told apart by their
 * order, so give different names to steps that run side by side.
 *
 * @example const ticket = await step("open ticket", () => tracker.open(summary));
 */
export async function step<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  const active = activeRun();
  return active ? stepAt(active, active.run.journal.nextKey(active.config, `step ${name}`), work) : work();
}

/** As `step`, for a key that is known already. */
export async function stepAt<T>({ run, config }: ActiveRun, key: string, work: () => T | Promise<T>): Promise<T> {
  const recorded = run.journal.read(key);
  if (recorded?.startsWith(FAILED)) throw failureIn(recorded);
  if (recorded !== undefined) return deserialize(recorded);
  const own = stepConfig(config, key, step);
  const held = run.questions.admit(config, own);
  if (held) await held;
  run.throwIfOver();
  return run.track(async () => {
    const result = await pausable(run, own, key, () => withAmbientConfig(own, work)).catch(async (thrown) => {
      const error = redactorOf(run).error(thrown);
      const cutShort = run.signal.aborted || config.signal?.aborted || thrown?.name === "AbortError";
      // A node that catches the error takes another path, and its replay has to take the same one.
      if (!cutShort && !isControlFlow(error)) await run.journal.write(key, recordOf(error));
      throw error;
    });
    await run.journal.write(key, await serialize(result));
    return result;
  });
}

const FAILED = "failed ";

function recordOf(error: unknown): string {
  const name = error instanceof Error ? error.name : "Error";
  return (
    FAILED + JSON.stringify({ name, message: messageOf(error), code: BradkError.is(error) ? error.code : undefined })
  );
}

function failureIn(record: string): Error {
  const { name, message, code } = JSON.parse(record.slice(FAILED.length));
  return code ? new BradkError(code, message) : Object.assign(new Error(message), { name });
}
