import { appendFile, mkdir } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { AgentConfig, Logger, Settings } from "@bradk/core";
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { ExportResultCode, hrTimeToMilliseconds, hrTimeToTimeStamp } from "@opentelemetry/core";
import type { ReadableSpan, SpanExporter } from "@opentelemetry/sdk-trace";
import type { Variables } from "./variables.js";

/** Somewhere that spans go. */
export interface Destination {
  /** For the log. Of a URL it is only the origin: a path or query may hold a key. */
  name: string;
  exporter: SpanExporter;
}

type Telemetry = Settings["telemetry"];

const OTLP_DEFAULT = "http://localhost:4318";
/** Arize Phoenix, where the Python kit's `remote` output goes unless it is told otherwise. */
const REMOTE_OUTPUT_DEFAULT = "http://localhost:6006";
const NO_EXPORT = "No span is sent over OTLP.";

/** Every destination that the variables and the config name. A variable wins over the config. */
export async function destinationsOf(config: AgentConfig, variables: Variables): Promise<Destination[]> {
  const { telemetry } = config.settings;
  const chosen = variables.word("OTEL_TRACES_EXPORTER")?.split(/\s*,\s*/);
  if (chosen?.some((name) => !["otlp", "console", "none"].includes(name))) {
    variables.ignore("OTEL_TRACES_EXPORTER", "may name otlp, console or none", "Any other is ignored.");
  }
  const outputs = chosen ? [] : (telemetry?.output ?? []);
  const urls = !chosen || chosen.includes("otlp") ? otlpUrls(telemetry, variables, chosen !== undefined) : [];
  const destinations = await otlpDestinations(urls, telemetry, variables);
  if (chosen?.includes("console") || outputs.some(({ type }) => type === "console")) {
    const write = (lines: string) => new Promise((done) => process.stdout.write(lines, done));
    destinations.push({ name: "standard output", exporter: lineExporter(write) });
  }
  for (const { type, filePath = "spans.jsonl" } of outputs) {
    if (type !== "local") continue;
    const path = resolve(config.directory, filePath);
    const write = (lines: string) => mkdir(dirname(path), { recursive: true }).then(() => appendFile(path, lines));
    destinations.push({ name: path, exporter: lineExporter(write) });
  }
  return destinations.map(({ name, exporter }) => ({ name, exporter: withOutageLog(exporter, name, config.logger) }));
}

function withTracesPath(base: string): string {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/(?:\/v1\/traces)?\/*$/, "/v1/traces");
  return url.href;
}

function otlpUrls(telemetry: Telemetry, variables: Variables, wanted: boolean): string[] {
  const name = variables.otlp("ENDPOINT");
  const given = variables.text(name);
  if (given && !(/^https?:\/\//i.test(given) && URL.canParse(given))) {
    variables.ignore(name, `must be an http or https URL, such as ${OTLP_DEFAULT}`, NO_EXPORT);
    return [];
  }
  if (given) return [name.includes("TRACES") ? given : withTracesPath(given)];
  const remotes = (telemetry?.output ?? []).filter(({ type }) => type === "remote");
  const bases = remotes.map(({ endpoint }) => endpoint ?? telemetry?.endpoint ?? REMOTE_OUTPUT_DEFAULT);
  if (telemetry?.endpoint) bases.push(telemetry.endpoint);
  if (wanted && bases.length === 0) bases.push(OTLP_DEFAULT);
  return [...new Set(bases.map(withTracesPath))];
}

async function otlpDestinations(urls: string[], telemetry: Telemetry, variables: Variables): Promise<Destination[]> {
  if (urls.length === 0) return [];
  const protocol = variables.word(variables.otlp("PROTOCOL")) ?? telemetry?.protocol ?? "http/protobuf";
  if (protocol !== "http/json" && protocol !== "http/protobuf") {
    const problem = "must be http/protobuf or http/json, which a collector takes on port 4318";
    variables.ignore(variables.otlp("PROTOCOL"), problem, NO_EXPORT);
    return [];
  }
  const { OTLPTraceExporter } = await (protocol === "http/json"
    ? import("@opentelemetry/exporter-trace-otlp-http")
    : import("@opentelemetry/exporter-trace-otlp-proto"));
  const headers = {
    ...telemetry?.headers,
    ...variables.pairs("OTEL_EXPORTER_OTLP_HEADERS"),
    ...variables.pairs("OTEL_EXPORTER_OTLP_TRACES_HEADERS"),
  };
  const timeoutMillis = variables.count(variables.otlp("TIMEOUT"));
  return urls.map((url) => ({
    name: new URL(url).origin,
    exporter: new OTLPTraceExporter({ url, headers, timeoutMillis }),
  }));
}

function lineOf(span: ReadableSpan): string {
  const { traceId, spanId } = span.spanContext();
  const fields = {
    name: span.name,
    traceId,
    spanId,
    parentSpanId: span.parentSpanContext?.spanId,
    kind: SpanKind[span.kind],
    start: hrTimeToTimeStamp(span.startTime),
    durationMs: hrTimeToMilliseconds(span.duration),
    status: SpanStatusCode[span.status.code],
    statusMessage: span.status.message,
    attributes: span.attributes,
    resource: span.resource.attributes,
  };
  return `${JSON.stringify(fields)}\n`;
}

/** Writes each span as one line of JSON, so that it can share a stream with the log. */
function lineExporter(write: (lines: string) => Promise<unknown>): SpanExporter {
  let written = Promise.resolve();
  return {
    export(spans, done) {
      written = written
        .then(() => write(spans.map(lineOf).join("")))
        .then(
          () => done({ code: ExportResultCode.SUCCESS }),
          (error) => done({ code: ExportResultCode.FAILED, error }),
        );
    },
    shutdown: () => written,
  };
}

/** Logs the start and the end of an outage, which the SDK would tell only its global error handler. */
function withOutageLog(exporter: SpanExporter, name: string, logger: Logger): SpanExporter {
  let failing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, ({ code, error }) => {
        const failed = code !== ExportResultCode.SUCCESS;
        const cause = error?.message || Reflect.get(error ?? {}, "code") || "it did not answer";
        if (failed && !failing) logger.warn({}, `Spans could not be sent to ${name}, and are dropped: ${cause}`);
        if (failing && !failed) logger.info({}, `Spans reach ${name} again.`);
        failing = failed;
        done({ code: ExportResultCode.SUCCESS });
      }),
    shutdown: () => exporter.shutdown(),
  };
}
