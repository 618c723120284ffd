import { readRecord, serializeFailure, toStored } from "../codec/serialization.js";
import { isControlFlow } from "../errors.js";
import { withAmbientConfig } from "../langgraph/ambient-config.js";
import { outOfStep, stepConfig } from "../langgraph/pregel-config.js";
import type { CallIdentity } from "./call-log.js";
import { type ActiveRun, activeRun } from "./current-run.js";
import { pausable } from "./pausable.js";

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
export function step<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  return innerStep(name, async () => {
    const active = activeRun();
    if (!active) return work();
    const { run, config } = active;
    const entry = { kind: "step", name, parent: run.timeline.parentOf(config) } as const;
    return run.timeline.span(
      run.journal.places.of(config),
      entry,
      async () => work(),
      (result) => ({ output: run.untracked.omitFromResult(config, result) }),
    );
  });
}

/** Options of `innerStep`. */
interface StepOptions<T> {
  /** A retry of the task runs the step again if this is true of its result. */
  isFailure?(result: T): boolean;
  /** Whether its result is what a model said, which a retry asks for again if nothing has acted on it. */
  isReply?: boolean;
  /** Whether the steps of this name in one place are tries at one thing, which share their idempotency keys. */
  isTry?: boolean;
}

/** As `step`, for bradk's own. It has no entry in the timeline. */
export async function innerStep<T>(
  name: string,
  work: () => T | Promise<T>,
  { isTry, ...options }: StepOptions<T> = {},
): Promise<T> {
  const active = activeRun();
  if (!active) return work();
  return stepAt(active, active.run.journal.nextKey(active.config, `step ${name}`, isTry), { name, work, ...options });
}

/** Makes a call of a model or an agent as a step, which a change of its words during a pause does not repeat. */
export async function recordedCall<T>(
  call: CallIdentity,
  work: () => Promise<T>,
  options: StepOptions<T> = { isReply: true },
): Promise<T> {
  const active = activeRun();
  if (!active) return work();
  return stepAt(active, await active.run.calls.keyOf(active.config, call), { name: call.kind, work, ...options });
}

interface Step<T> extends StepOptions<T> {
  name: string;
  work(): T | Promise<T>;
}

async function stepAt<T>(active: ActiveRun, key: string, step: Step<T>): Promise<T> {
  const { journal, retryPoint, job } = active.run;
  const place = journal.places.of(active.config);
  const recorded = journal.read(key);
  retryPoint.noteStep(place);
  try {
    const result = await (recorded ? readRecord<T>(recorded, job.packer) : runStep(active, key, step));
    if (step.isFailure?.(result)) retryPoint.noteFailure(key, place, result);
    if (step.isReply) retryPoint.noteReply(key, place);
    return result;
  } catch (error) {
    retryPoint.noteFailure(key, place, error);
    throw error;
  }
}

async function runStep<T>({ run, config }: ActiveRun, key: string, { name, work }: Step<T>): Promise<T> {
  const own = stepConfig(config, key, step);
  const held = run.questions.admit(config, key);
  if (held) await held;
  run.control.throwIfOver();
  return run.control.track(async () => {
    const result = await pausable(run, own, key, () => withAmbientConfig(own, work)).catch(async (thrown) => {
      const error = run.redactor().error(thrown);
      // A node that catches the error takes another path, and its replay has to take the same one.
      if (isRecordable({ run, config }, thrown)) await run.journal.write(key, serializeFailure(error));
      throw outOfStep(error, own, config);
    });
    const kept = run.untracked.omitFromResult(config, result);
    await run.journal.writePacked(key, run.job.packer.pack(toStored(kept, `The result of the step "${name}"`)));
    return result;
  });
}

/** Whether an error is the work's own failure, rather than a pause or something that cut it short. */
export function isRecordable({ run, config }: ActiveRun, error: unknown): boolean {
  const cutShort = run.control.signal.aborted || config.signal?.aborted || Object(error).name === "AbortError";
  return !cutShort && !isControlFlow(error);
}
