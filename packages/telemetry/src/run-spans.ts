import type { ActivityEvent, AgentInput, RunEvent, RunResult } from "@bradk/core";
import { ROOT_CONTEXT, type Span, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { type Disclosure, outputMessages, shortened } from "./content.js";
import { ACTIVITIES, endAttributes, spanStart } from "./conventions.js";

/** A run may also end because its task has gone to sleep. */
type RunEnd = Omit<RunResult, "taskStatus"> & { taskStatus: RunResult["taskStatus"] | "sleeping" };

/** One stretch of a task, from its start, a reply or a recovery to its end or next pause. */
export interface TracedRun {
  taskId: string;
  contextId: string;
  /** The message that it works on. */
  input: AgentInput;
  /** The caller's `traceparent` and `tracestate`. */
  parent?: Record<string, string>;
  /** With no parent: the ids of the task's first span, which its later runs go under. */
  root: { traceId: string; spanId: string };
  /** Whether this is the task's first run. */
  first: boolean;
}

/** Turns the events of one run into spans. */
export interface RunTrace {
  /** False when the sampler has dropped the trace. Its headers are still to be passed on. */
  readonly sampled: boolean;
  /** The W3C headers that put another process's work under an activity, or else under the run. */
  headers(activityId?: string): Record<string, string>;
  /** Takes each event of the run. The result ends the trace. */
  record(event: Exclude<RunEvent, { type: "result" }> | { type: "result"; result: RunEnd }): void;
}

/** The spans under one run's span. They are parented by the events' ids, and never by an ambient context. */
export function runSpans(tracer: Tracer, task: Span, contextId: string, show: Disclosure): RunTrace {
  const sampled = task.isRecording();
  // Ended spans stay, as parents of work that outlives them.
  const spans = new Map<string | undefined, Span>();

  function start(event: ActivityEvent): void {
    const { name, kind, attributes } = spanStart(event, show);
    attributes["gen_ai.conversation.id"] = contextId;
    const parent = trace.setSpan(ROOT_CONTEXT, spans.get(event.parentId) ?? task);
    spans.set(event.id, tracer.startSpan(name, { kind, attributes }, parent));
  }

  function end(event: ActivityEvent): void {
    const span = spans.get(event.id);
    if (!span) return;
    span.setAttributes(endAttributes(event, show));
    if (event.error !== undefined) fail(span, ACTIVITIES[event.type].errorType, event.error);
    span.end();
    spans.set(event.id, trace.wrapSpanContext(span.spanContext()));
  }

  function conclude({ taskStatus, content, error, usage }: RunEnd): void {
    // A run that lost its lease has not failed: another process goes on with the task.
    const handedOver = error?.code === "lease_lost";
    task.setAttributes({
      "bradk.task.state": handedOver ? "working" : taskStatus,
      // Not gen_ai.usage.*, which backends add up over a trace: the model calls have those.
      "bradk.usage.total_tokens": usage.total.totalTokens,
      "bradk.usage.total_cost": usage.cost,
      "gen_ai.output.messages": show.content ? outputMessages(content) : undefined,
    });
    if (taskStatus === "failed" && !handedOver) fail(task, error?.code ?? "_OTHER", content);
    task.end();
  }

  function fail(span: Span, type: string, text: string): void {
    span.setAttribute("error.type", type);
    // An error's text often quotes the input that caused it.
    span.setStatus({ code: SpanStatusCode.ERROR, message: show.content ? shortened(text) : undefined });
  }

  return {
    sampled,
    headers(activityId) {
      const { traceId, spanId, traceFlags, traceState } = (spans.get(activityId) ?? task).spanContext();
      const tracestate = traceState?.serialize();
      const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
      return { traceparent, ...(tracestate && { tracestate }) };
    },
    record(event) {
      if (!sampled) return;
      if (event.type === "result") conclude(event.result);
      else if ("phase" in event) event.phase === "start" ? start(event) : end(event);
    },
  };
}
