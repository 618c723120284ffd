import { currentRun, type Logger } from "@bradk/core";
import type { RuntimeListener, Task } from "@bradk/core/runtime";
import { traceIdOf } from "./tracing.js";

/** The task of each run that is under way, by its logger. */
const running = new WeakMap<Logger, Task>();

/** What every log line about a task carries. */
export const idsOf = (task: Task) => ({ taskId: task.id, contextId: task.contextId, traceId: traceIdOf(task) });

/** Logs what each run comes to, and lets `withRunIds` find the ids of a run that is under way. */
export const taskLogging: RuntimeListener = {
  runStarted(task, logger) {
    running.set(logger, task);
    // A connection that a run happened to open keeps that run's async context, and logs long after it.
    return { onOutcome: () => running.delete(logger) };
  },
  runSettled({ state }, { result: { usage, error, content }, progress }, logger) {
    const fields = { state, totalTokens: usage.total.totalTokens, activeMs: progress.activeMs };
    if (state !== "failed" || !error) logger.info(fields, `The task is ${state}.`);
    else logger.error({ ...fields, code: error.code, err: error.cause }, `The task failed: ${content}`);
  },
};

/** `logger`, with the ids of the run that it is called from, so that no code has to pass a run's logger around. */
export function withRunIds(logger: Logger): Logger {
  const method = (level: "debug" | "info" | "warn" | "error") => (fields: object, message: string) => {
    const run = currentRun();
    const task = run && running.get(run.logger);
    (task ? logger.child(idsOf(task)) : logger)[level](fields, message);
  };
  return {
    debug: method("debug"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    child: (fields) => ("taskId" in fields ? logger.child(fields) : withRunIds(logger.child(fields))),
  };
}
