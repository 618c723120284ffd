import { currentRun, type Logger } from "@bradk/core";
import type { RuntimeListener, Task } from "@bradk/core/runtime";
import { traceIdOf } from "./tracing.js";

/** The ids of each run that is under way, by its logger. */
const running = new WeakMap<Logger, ReturnType<typeof idsOf>>();

/** What every log line about a task carries. */
export const idsOf = (task: Task) => ({ taskId: task.id, contextId: task.contextId, traceId: traceIdOf(task) });

/** Logs what each run comes to, and lets `withRunIds` find the ids of a run that is under way. */
export function taskLogging(logger: Logger): RuntimeListener {
  return {
    runStarted(task, runLogger) {
      running.set(runLogger, idsOf(task));
      // A connection that a run happened to open keeps that run's async context, and logs long after it.
      return { onOutcome: () => running.delete(runLogger) };
    },
    runSettled(task, { result: { usage, error, content }, progress }) {
      const { state } = task;
      const log = logger.child(idsOf(task));
      const fields = { state, totalTokens: usage.total.totalTokens, activeMs: progress.activeMs };
      if (state !== "failed" || !error) log.info(fields, `The task is ${state}.`);
      else log.error({ ...fields, code: error.code, err: error.cause }, `The task failed: ${content}`);
    },
  };
}

/** `logger`, with the ids of the run that it is called from, so that no code has to pass a run's logger around. */
export function withRunIds(logger: Logger): Logger {
  const method = (level: "debug" | "info" | "warn" | "error") => (fields: object, message: string) => {
    const run = currentRun();
    const ids = run && running.get(run.logger);
    (ids ? logger.child(ids) : logger)[level](fields, message);
  };
  return {
    debug: method("debug"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    child: (fields) => ("taskId" in fields ? logger.child(fields) : withRunIds(logger.child(fields))),
  };
}
