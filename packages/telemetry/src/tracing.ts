import type { AgentConfig } from "@bradk/core";
import { unlessAborted } from "@bradk/core/spi";
import { type Context, defaultTextMapGetter, ROOT_CONTEXT, SpanKind, TraceFlags, trace } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import {
  BatchSpanProcessor,
  RandomIdGenerator,
  type Sampler,
  SamplingDecision,
  TracerProvider,
} from "@opentelemetry/sdk-trace";
import { disclosureOf, inputMessages, inputText } from "./content.js";
import { destinationsOf } from "./destinations.js";
import { type RunTrace, runSpans, type TracedRun } from "./run-spans.js";
import { samplerFrom } from "./sampler.js";
import { Variables } from "./variables.js";

/** Options of {@link startTracing}. */
export interface TracingOptions {
  /** Its `telemetry` key and its OTEL_* variables say where spans go. */
  config: AgentConfig;
  /** From the card. The name is also the default `service.name`. */
  agent: { name: string; version?: string };
}

/** The tracing of one agent. */
export interface Tracing {
  /** Opens the span of a run. */
  traceRun(run: TracedRun): RunTrace;
  /** Sends the spans that are left, and gives up on them after five seconds. */
  close(): Promise<void>;
}

const FLUSH_MS = 5000;
const propagator = new W3CTraceContextPropagator();

/**
 * Starts an OpenTelemetry provider for one agent, or returns undefined if spans have nowhere to go. It registers
 * nothing globally. `AgentApplication` calls this for you.
 */
export async function startTracing({ config, agent }: TracingOptions): Promise<Tracing | undefined> {
  const variables = new Variables(config.env, config.logger);
  if (variables.word("OTEL_SDK_DISABLED") === "true") return undefined;
  const destinations = await destinationsOf(config, variables);
  if (destinations.length === 0) return undefined;
  const show = disclosureOf(config.settings.telemetry, variables);
  const sampler = samplerFrom(variables);
  const batching = {
    scheduledDelayMillis: variables.count("OTEL_BSP_SCHEDULE_DELAY") ?? 1000,
    exportTimeoutMillis: variables.count("OTEL_BSP_EXPORT_TIMEOUT"),
    maxQueueSize: variables.count("OTEL_BSP_MAX_QUEUE_SIZE") ?? 8192,
    maxExportBatchSize: variables.count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"),
  };
  const processors = destinations.map(({ exporter }) => new BatchSpanProcessor({ exporter, ...batching }));
  // The SDK takes ids only from a generator, and a task's first span has to get the ones that its later runs expect.
  const random = new RandomIdGenerator();
  let rootIds: TracedRun["root"] | undefined;
  const tracer = new TracerProvider({
    sampler,
    resource: resourceOf({ config, agent }, variables),
    spanProcessors: processors,
    spanLimits: {
      attributeValueLengthLimit:
        variables.count("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT") ??
        variables.count("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
    },
    idGenerator: {
      generateTraceId: () => rootIds?.traceId ?? random.generateTraceId(),
      generateSpanId: () => rootIds?.spanId ?? random.generateSpanId(),
    },
  }).getTracer("@bradk/telemetry");

  const places = destinations.map(({ name }) => name).join(" and ");
  config.logger.info({}, `Traces go to ${places}, ${show.content ? "with" : "without"} prompts and results.`);
  return {
    traceRun(run) {
      const attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent.name,
        "gen_ai.agent.version": agent.version,
        "gen_ai.conversation.id": run.contextId,
        "bradk.task.id": run.taskId,
        "gen_ai.input.messages": show.content ? inputMessages(inputText(run.input)) : undefined,
      };
      rootIds = run.first && !run.parent ? run.root : undefined;
      const options = { kind: SpanKind.SERVER, attributes };
      const span = tracer.startSpan(`invoke_agent ${agent.name}`, options, parentOf(run, sampler));
      rootIds = undefined;
      return runSpans(tracer, span, run.contextId, show);
    },
    async close() {
      const flushed = Promise.allSettled(processors.map((processor) => processor.shutdown()));
      await unlessAborted(flushed, AbortSignal.timeout(FLUSH_MS)).catch(() =>
        config.logger.warn({}, `The last spans were not all taken by ${places} in time, and are dropped.`),
      );
    },
  };
}

function parentOf({ parent, root, first }: TracedRun, sampler: Sampler): Context {
  if (parent) return propagator.extract(ROOT_CONTEXT, parent, defaultTextMapGetter);
  if (first) return ROOT_CONTEXT;
  // Each of our samplers goes by the trace id alone, so this is what it decided for the first run.
  const { decision } = sampler.shouldSample(ROOT_CONTEXT, root.traceId, "", SpanKind.SERVER, {}, []);
  const traceFlags = decision === SamplingDecision.RECORD_AND_SAMPLED ? TraceFlags.SAMPLED : TraceFlags.NONE;
  return trace.setSpanContext(ROOT_CONTEXT, { ...root, traceFlags });
}

function resourceOf({ config, agent }: TracingOptions, variables: Variables) {
  const { telemetry } = config.settings;
  const given = variables.pairs("OTEL_RESOURCE_ATTRIBUTES");
  const name = variables.text("OTEL_SERVICE_NAME") ?? given["service.name"] ?? telemetry?.serviceName ?? agent.name;
  const defaults = { "service.version": agent.version, "openinference.project.name": telemetry?.projectName };
  return defaultResource().merge(resourceFromAttributes({ ...defaults, ...given, "service.name": name }));
}
