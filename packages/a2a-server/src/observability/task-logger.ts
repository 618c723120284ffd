import { currentRun, type Logger } from "@bradk/core";
import type { Task } from "../tasks/task.js";
import { traceIdOf } from "./trace-context.js";

/** The ids of each run that is under way, by its logger. */
const running = new WeakMap<Logger, ReturnType<typeof idsOf>>();

/** What every log line about a task carries. */
export const idsOf = (task: Task) => ({ taskId: task.id, contextId: task.contextId, traceId: traceIdOf(task) });

/**
 * Lets the agent's logger use a task's ids inside the run that has `runLogger`, until the result is called. It has to
 * end, since a connection that a run happened to open keeps that run's async context, and logs long after it.
 */
export function lendIds(runLogger: Logger, task: Task): () => void {
  running.set(runLogger, idsOf(task));
  return () => running.delete(runLogger);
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
