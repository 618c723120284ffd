// HTTP bodies to and from their form in a cassette.

import { isUtf8 } from "node:buffer";
import { createParser } from "eventsource-parser";
import { sse } from "../wire/http.js";
import { edited, isObject, parsedIfJson } from "../wire/json.js";
import type { RecordedEvent, RecordedResponse } from "./recording.js";

/** In A2A's `metadata` and MCP's `_meta`, these differ on every call. The last holds the time and budget left. */
const PER_CALL = ["progressToken", "traceparent", "tracestate", "urn:bradk:team:v1"];

const isLines = (type: string) => /ndjson|jsonl/.test(type);

/** A request's body without the fields that differ each time it is sent. */
export function withoutPerCallFields(body: unknown): unknown {
  return edited(body, (value, path) => {
    const [parent, key] = [path.at(-2), String(path.at(-1))];
    if (path.length === 1 && key === "id" && isObject(body) && body.jsonrpc) return undefined;
    if (key === "_meta" && isObject(value) && Object.keys(value).every((name) => PER_CALL.includes(name)))
      return undefined;
    return (parent === "_meta" || parent === "metadata") && PER_CALL.includes(key) ? undefined : value;
  });
}

function eventsIn(text: string): RecordedEvent[] {
  const events: RecordedEvent[] = [];
  const parser = createParser({
    onEvent: ({ event, data }) => data && events.push({ event, data: parsedIfJson(data) }),
  });
  // The parser would wait to see whether a last "\r" is followed by "\n".
  parser.feed(text.replace(/\r$/, "\r\n"));
  return events;
}

/** A response's body in the most readable form that its type allows. */
export function recordedBody(bytes: Buffer, type: string): RecordedResponse {
  const text = bytes.toString();
  const body = (): RecordedResponse => {
    if (type.includes("event-stream")) return { events: eventsIn(text) };
    if (isLines(type))
      return { events: text.split("\n").flatMap((line) => (line ? [{ data: parsedIfJson(line) }] : [])) };
    if (!isUtf8(bytes)) return { base64: bytes.toString("base64") };
    const json = type.includes("json") ? parsedIfJson(text) : text;
    return typeof json === "string" ? { text } : { json };
  };
  return withRequestIds(body(), {});
}

/** Puts the JSON-RPC id and the progress token of `request` into a response, or takes them out if it has none. */
function withRequestIds(response: RecordedResponse, request: unknown): RecordedResponse {
  const { id, params } = isObject(request) ? request : { id: undefined, params: undefined };
  const progressToken = isObject(params) && isObject(params._meta) ? params._meta.progressToken : undefined;
  const withIds = (message: unknown) => {
    if (!isObject(message)) return message;
    if ("jsonrpc" in message && ("result" in message || "error" in message)) return { ...message, id };
    if (message.method !== "notifications/progress") return message;
    return { ...message, params: { ...Object(message.params), progressToken } };
  };
  const events = response.events?.map((event) => ({ ...event, data: withIds(event.data) }));
  return { ...response, json: withIds(response.json), events };
}

/** The chunks that answer `request` from a recording that is `ageMs` old. */
export function replayedBody(recorded: RecordedResponse, request: unknown, ageMs: number): (string | Buffer)[] {
  // A remote agent's question would otherwise have expired long ago.
  const fresh = edited(recorded, (value, path) => {
    const expiry = path.at(-2) === "interrupt" && path.at(-1) === "expires_at" && Date.parse(String(value));
    return expiry ? new Date(expiry + ageMs).toISOString() : value;
  });
  const { json, events, text = "", base64, headers } = withRequestIds(fresh, request);
  if (base64 !== undefined) return [Buffer.from(base64, "base64")];
  if (!events) return [json === undefined ? text : JSON.stringify(json)];
  if (!isLines(headers?.["content-type"] ?? "")) return events.map(({ event, data }) => sse(data, event));
  return events.map(({ data }) => `${typeof data === "string" ? data : JSON.stringify(data)}\n`);
}
