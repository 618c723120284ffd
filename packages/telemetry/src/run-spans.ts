import type { ActivityEvent, AgentInput, RunEvent, RunResult } from "@bradk/core";
import { ROOT_CONTEXT, type Span, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { type Disclosure, outputMessages, shortened } from "./content.js";
import { ERROR_TYPES, endAttributes, spanStart } from "./conventions.js";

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
  record(event: RunEvent): void;
}

/** The spans under one run's span. They are parented by the events' ids, and never by an ambient context. */
export class RunSpans implements RunTrace {
  readonly sampled: boolean;
  /** Ended spans stay, as parents of work that outlives them. */
  readonly #spans = new Map<string | undefined, Span>();

  constructor(
    private readonly tracer: Tracer,
    private readonly task: Span,
    private readonly contextId: string,
    private readonly show: Disclosure,
  ) {
    this.sampled = task.isRecording();
  }

  headers(activityId?: string): Record<string, string> {
    const { traceId, spanId, traceFlags, traceState } = (this.#spans.get(activityId) ?? this.task).spanContext();
    const tracestate = traceState?.serialize();
    const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
    return tracestate ? { traceparent, tracestate } : { traceparent };
  }

  record(event: RunEvent): void {
    if (!this.sampled) return;
    if (event.type === "result") this.#conclude(event.result);
    else if ("phase" in event) event.phase === "start" ? this.#start(event) : this.#end(event);
  }

  #start(event: ActivityEvent): void {
    const { name, kind, attributes } = spanStart(event, this.show);
    attributes["gen_ai.conversation.id"] = this.contextId;
    const parent = trace.setSpan(ROOT_CONTEXT, this.#spans.get(event.parentId) ?? this.task);
    this.#spans.set(event.id, this.tracer.startSpan(name, { kind, attributes }, parent));
  }

  #end(event: ActivityEvent): void {
    const span = this.#spans.get(event.id);
    if (!span) return;
    span.setAttributes(endAttributes(event, this.show));
    if (event.error !== undefined) this.#fail(span, ERROR_TYPES[event.type], event.error);
    span.end();
    this.#spans.set(event.id, trace.wrapSpanContext(span.spanContext()));
  }

  #conclude({ taskStatus, content, error, usage }: RunResult): void {
    // A run that lost its lease has not failed: another process goes on with the task.
    const handedOver = error?.code === "lease_lost";
    this.task.setAttributes({
      "bradk.task.state": handedOver ? "working" : taskStatus,
      // Not gen_ai.usage.*, which backends add up over a trace: the model calls have those.
      "bradk.usage.total_tokens": usage.total.totalTokens,
      "bradk.usage.total_cost": usage.cost,
      "gen_ai.output.messages": this.show.content ? outputMessages(content) : undefined,
    });
    if (taskStatus === "failed" && !handedOver) this.#fail(this.task, error?.code ?? "_OTHER", content);
    this.task.end();
  }

  #fail(span: Span, type: string, text: string): void {
    span.setAttribute("error.type", type);
    // An error's text often quotes the input that caused it.
    span.setStatus({ code: SpanStatusCode.ERROR, message: this.show.content ? shortened(text) : undefined });
  }
}
