import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { ExportResultCode, hrTimeToMilliseconds, hrTimeToTimeStamp } from "@opentelemetry/core";
import type { ReadableSpan, SpanExporter } from "@opentelemetry/sdk-trace";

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
export function lineExporter(write: (lines: string) => Promise<unknown>): SpanExporter {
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
