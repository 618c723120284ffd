import { text } from "node:stream/consumers";
import { listenOnLoopback } from "./wire/http.js";

/** A span that a {@link TraceReceiver} was sent. */
export interface ReceivedSpan {
  name: string;
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  kind: "internal" | "server" | "client" | "producer" | "consumer";
  /** Set when its status is an error: the status message, which may be empty. */
  error?: string;
  attributes: Record<string, unknown>;
  /** The attributes of what sent it, such as `service.name`. */
  resource: Record<string, unknown>;
}

/** A running OTLP receiver. */
export interface TraceReceiver extends AsyncDisposable {
  readonly url: string;
  /** The variables that point an agent at this receiver. */
  readonly env: Record<string, string>;
  /** The spans that came as JSON. */
  readonly spans: readonly ReceivedSpan[];
  /** Every request as it came, those in protobuf too. */
  readonly requests: readonly { path: string; headers: Record<string, unknown>; body: string }[];
  close(): Promise<void>;
}

type WireValue = { arrayValue?: { values?: WireValue[] }; [kind: string]: unknown };
type Pairs = { key: string; value: WireValue }[];
interface WireSpan extends Pick<ReceivedSpan, "name" | "traceId" | "spanId" | "parentSpanId"> {
  kind?: number;
  status?: { code?: number; message?: string };
  attributes?: Pairs;
}
interface WireExport {
  resourceSpans?: { resource?: { attributes?: Pairs }; scopeSpans?: { spans?: WireSpan[] }[] }[];
}

const KINDS = ["internal", "internal", "server", "client", "producer", "consumer"] as const;
const STATUS_ERROR = 2;

function plain(value: WireValue): unknown {
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(plain);
  return "intValue" in value ? Number(value.intValue) : Object.values(value)[0];
}

const attributesOf = (pairs: Pairs = []) => Object.fromEntries(pairs.map(({ key, value }) => [key, plain(value)]));

function spansIn({ resourceSpans = [] }: WireExport): ReceivedSpan[] {
  return resourceSpans.flatMap(({ resource, scopeSpans = [] }) =>
    scopeSpans
      .flatMap(({ spans = [] }) => spans)
      .map(({ name, traceId, spanId, parentSpanId, kind = 0, status, attributes }) => ({
        ...{ name, traceId, spanId, parentSpanId: parentSpanId || undefined, kind: KINDS[kind] ?? "internal" },
        error: status?.code === STATUS_ERROR ? (status.message ?? "") : undefined,
        attributes: attributesOf(attributes),
        resource: attributesOf(resource?.attributes),
      })),
  );
}

/**
 * Takes OTLP traces over HTTP on loopback. An agent has sent all of its spans once it has closed.
 *
 * @example const traces = await startTraceReceiver(); // start the agent with `traces.env`
 */
export async function startTraceReceiver(): Promise<TraceReceiver> {
  const spans: ReceivedSpan[] = [];
  const requests: TraceReceiver["requests"][number][] = [];
  const { url, close } = await listenOnLoopback(async (request, response) => {
    const { url: path = "", headers } = request;
    const body = await text(request);
    const json = headers["content-type"]?.includes("json");
    requests.push({ path, headers, body });
    if (json) spans.push(...spansIn(JSON.parse(body)));
    response.end(json ? "{}" : "");
  });
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  return { url, env, spans, requests, close, [Symbol.asyncDispose]: close };
}
