import { type AgentConfig, BradkError } from "@bradk/core";
import { importOptional, type RunListener, type RuntimeListener, type Task } from "@bradk/core/runtime";
import { digest } from "@bradk/core/spi";

type TracedAgent = { name: string; version?: string };

const ASKING_VARIABLES = ["OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];

/**
 * The trace of a task whose caller sent none. It is derived, so that every run and replica finds the same one, and
 * hashed, so that those who are sent it do not learn the task's id.
 */
function ownTraceOf({ id }: Task): { traceId: string; spanId: string } {
  return { traceId: digest("trace", id), spanId: digest("span", id).slice(0, 16) };
}

export function traceIdOf(task: Task): string {
  return task.trace?.traceparent?.slice(3, 35) ?? ownTraceOf(task).traceId;
}

/** What an agent that records no spans passes on. It says "sampled", or those below it would record none either. */
function untouchedTraceOf(task: Task): Record<string, string> {
  if (task.trace) return task.trace;
  const { traceId, spanId } = ownTraceOf(task);
  return { traceparent: `00-${traceId}-${spanId}-01` };
}

/** The config key or the variable that asks for spans, if any does. */
function askedBy({ env, settings: { telemetry }, logger }: AgentConfig): string | undefined {
  const word = (name: string) => env[name]?.trim().toLowerCase();
  if (word("OTEL_SDK_DISABLED") === "true" || word("OTEL_TRACES_EXPORTER") === "none") return undefined;
  if (telemetry?.endpoint || telemetry?.output?.length) return "telemetry";
  const variable = ASKING_VARIABLES.find(word);
  if (telemetry && !variable) {
    logger.warn({}, "No trace is exported: the config's telemetry has no endpoint, and no OTEL_* variable names one.");
  }
  return variable && telemetry ? "telemetry" : variable;
}

async function start(config: AgentConfig, agent: TracedAgent) {
  const asker = askedBy(config);
  if (!asker) return undefined;
  try {
    const { startTracing } = await importOptional("@bradk/telemetry", () => import("@bradk/telemetry"));
    return await startTracing({ config, agent });
  } catch (cause) {
    if (!BradkError.is(cause, "missing_package")) throw cause;
    if (asker === "telemetry" && !config.settings.mountedTelemetry) {
      throw new BradkError(cause.code, `The config asks for telemetry, but ${cause.message}`, { cause });
    }
    // A platform may set these variables, or mount this key, for every program that it runs.
    config.logger.warn({}, `${asker} is set, but no trace is exported: ${cause.message}`);
    return undefined;
  }
}

/** Passes each task's trace on, and records its spans if the config or the environment asks for them. */
export async function tracingFor(config: AgentConfig, agent: TracedAgent): Promise<RuntimeListener> {
  const tracing = await start(config, agent);
  if (!tracing) return { runStarted: (task) => ({ traceHeaders: () => untouchedTraceOf(task) }) };
  const runStarted = (task: Task): RunListener => {
    const trace = tracing.traceRun({
      taskId: task.id,
      contextId: task.contextId,
      input: task.messages.at(-1) ?? task.messages[0],
      parent: task.trace,
      root: ownTraceOf(task),
      first: task.attempts <= 1 && !task.progress,
    });
    return {
      traceNodes: trace.sampled,
      traceHeaders: (activityId) => trace.headers(activityId),
      onEvent: (event) => trace.record(event),
      onOutcome: ({ result }) => trace.record({ type: "result", result }),
    };
  };
  return { runStarted, close: () => tracing.close() };
}
