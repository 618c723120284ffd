import { isControlFlow } from "../errors.js";
import type { Reviewed } from "../run/reviews.js";
import type { Run } from "../run/run.js";

/** For each run, by review: the last of its calls to have started. */
const lastCalls = new WeakMap<Run, Map<string, Promise<unknown>>>();

/**
 * Runs the calls that one review approved one at a time, where `createAgent` would start them all at once. After one
 * has failed, the rest give `notRun`, and while one is paused they wait.
 */
export function inTurn<T>(
  run: Run,
  { review, after }: Reviewed,
  call: () => Promise<T>,
  notRun: (failed: string) => T,
) {
  const calls = lastCalls.get(run) ?? new Map<string, Promise<unknown>>();
  lastCalls.set(run, calls);
  const start = () => {
    const failed = after.map((id) => run.actions.all[id]).find((action) => action?.outcome === "failed");
    return failed ? notRun(failed.tool) : call();
  };
  const result = Promise.resolve(calls.get(review)).then(start, (error) => {
    if (isControlFlow(error)) throw error;
    return start();
  });
  calls.set(review, result);
  return result;
}
