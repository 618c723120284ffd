import type { Task } from "@bradk/core/runtime";
import { digest } from "@bradk/core/spi";

/**
 * The trace of a task whose caller sent none. It is derived, so that every run and replica finds the same one, and
 * hashed, so that those who are sent it do not learn the task's id.
 */
export function ownTraceOf({ id }: Task): { traceId: string; spanId: string } {
  return { traceId: digest("trace", id), spanId: digest("span", id).slice(0, 16) };
}

export function traceIdOf(task: Task): string {
  return task.trace?.traceparent?.slice(3, 35) ?? ownTraceOf(task).traceId;
}

/** What an agent that records no spans passes on. It says "sampled", or those below it would record none either. */
export function untouchedTraceOf(task: Task): Record<string, string> {
  if (task.trace) return task.trace;
  const { traceId, spanId } = ownTraceOf(task);
  return { traceparent: `00-${traceId}-${spanId}-01` };
}
