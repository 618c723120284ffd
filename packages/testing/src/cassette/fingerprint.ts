// Compares requests and recordings, ignoring what differs from run to run.
import { edited, isObject, sortedKeys, withStrings } from "../wire/json.js";
import type { RecordedRequest, Recording } from "./recording.js";
import { HIDDEN } from "./secrets.js";

/** UUIDs, and hex ids of 128 bits or more. */
export const ID = /(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,})(?![\da-f])/gi;
const TIME = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?/g;
const LOOPBACK = /(?:localhost|127\.0\.0\.1):\d+/g;
/** Fields of a reply that are new each time, whatever it says. */
const VOLATILE_FIELDS = ["id", "tool_call_id", "tool_use_id", "created", "created_at", "inference_time", "unfinished"];
/** Under these, a field of any name is the user's own. */
const USER_DATA_FIELDS = ["arguments", "args", "input", "structuredContent"];

/** A request as it is compared. */
export interface RequestFingerprint {
  /** With its keys in order, and placeholders for what varies. */
  shape: unknown;
  text: string;
  /** What the placeholders stand for, in order. */
  values: { text: string; isId: boolean }[];
}

/** The fingerprint of a request or a response. `ignore` matches more text that varies. */
export function fingerprintOf(json: unknown, ignore: readonly RegExp[]): RequestFingerprint {
  const values: RequestFingerprint["values"] = [];
  const own = ignore.map((pattern) => new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`));
  const masks: [RegExp, string][] = [
    ...own.map((pattern): [RegExp, string] => [pattern, "<ignored>"]),
    [ID, "<id>"],
    [TIME, "<time>"],
    [LOOPBACK, "<loopback>"],
  ];
  const masked = (text: string, [pattern, placeholder]: [RegExp, string]) =>
    text.replace(pattern, (found) => {
      values.push({ text: found, isId: pattern === ID });
      return placeholder;
    });
  const shape = withStrings(edited(json, sortedKeys), (text) => masks.reduce(masked, text));
  return { shape, text: JSON.stringify(shape), values };
}

/** Whether a live request matches a recorded one. Any one word matches a hidden secret, which differs by machine. */
export function fits(recorded: RequestFingerprint, live: RequestFingerprint): boolean {
  const [first = "", ...rest] = recorded.text.split(HIDDEN);
  if (!live.text.startsWith(first)) return false;
  let at = first.length;
  for (const piece of rest) {
    const next = live.text.indexOf(piece, at);
    if (next < 0 || /[\s"]/.test(live.text.slice(at, next))) return false;
    at = next + piece.length;
  }
  return at === live.text.length;
}

/** The JSON-RPC method, or else the HTTP method and path. */
export function methodOf({ method, path, body }: RecordedRequest): string {
  return isObject(body) && body.jsonrpc ? String(body.method) : method ? `${method} ${path}` : "a call";
}

/** Whether how often it is sent depends on timing and caches: a handshake, a listing or a poll. */
export function isLookup(request: RecordedRequest): boolean {
  return /^GET |^(?:initialize|ping|GetTask|tasks\/get|[\w/]+\/list)$/.test(methodOf(request));
}

/** Equal for two recordings of the same conversation, whatever order its concurrent calls came in. */
export function recordingFingerprint({ tracks }: Recording, ignore: readonly RegExp[]): string {
  const stable = edited(tracks, (value, path) => {
    const key = String(path.at(-1));
    if (!VOLATILE_FIELDS.includes(key) || typeof value === "object") return value;
    // A stream's event has `data` too, so only a part's counts.
    const isData = path.some(
      (step, at) => USER_DATA_FIELDS.includes(String(step)) || (step === "data" && path[at - 2] === "parts"),
    );
    return isData ? value : undefined;
  });
  const summaries = Object.entries(tracks).map(([name, { path, calls }]) => {
    const isTool = calls.some(({ request }) => !request.method);
    const pairs = (isTool ? calls : (stable[name]?.calls ?? [])).map(({ request, response }) =>
      [request, response].map((json) => fingerprintOf(json, ignore).text),
    );
    // The sort is stable, so calls that ask the same keep their order.
    return [name, [path, pairs.sort(([a = ""], [b = ""]) => Number(a > b) - Number(a < b))]];
  });
  return JSON.stringify(sortedKeys(Object.fromEntries(summaries)));
}
