// When two requests, or two recordings, are the same but for what differs from run to run.
import { edited, isObject, withStrings } from "./json-edit.js";
import type { RecordedRequest, Recording } from "./recording.js";
import { HIDDEN } from "./secrets.js";

/** UUIDs, and hex ids of 128 bits or more. */
export const ID = /(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,})(?![\da-f])/gi;
const TIME = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?/g;
const LOOPBACK = /(?:localhost|127\.0\.0\.1):\d+/g;
/** Fields of a reply that are new each time, whatever it says. */
const NOISE = ["id", "tool_call_id", "tool_use_id", "created", "created_at", "inference_time", "unfinished"];
/** Under these, a field of any name is the user's own. */
const DATA = ["arguments", "args", "input", "structuredContent"];

/** A request as it is compared. */
export interface Likeness {
  /** With its keys in order, and placeholders for what varies. */
  shape: unknown;
  text: string;
  /** What the placeholders stand for, in order. */
  values: { text: string; isId: boolean }[];
}

const sortedKeys = (value: unknown) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

export function likenessOf(json: unknown, ignore: readonly RegExp[]): Likeness {
  const values: Likeness["values"] = [];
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

/** Where a secret was, any one word fits: the machine that replays has other secrets, or none. */
export function fits(recorded: Likeness, live: Likeness): boolean {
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
export function verbOf({ method, path, body }: RecordedRequest): string {
  return isObject(body) && body.jsonrpc ? String(body.method) : method ? `${method} ${path}` : "a call";
}

/** Whether how often it is sent depends on timing and caches: a handshake, a listing or a poll. */
export function isLookup(request: RecordedRequest): boolean {
  return /^GET |^(?:initialize|ping|GetTask|tasks\/get|[\w/]+\/list)$/.test(verbOf(request));
}

/** Equal for two recordings of the same conversation, whatever order its concurrent calls came in. */
export function gistOf({ tracks }: Recording, ignore: readonly RegExp[]): string {
  const quiet = edited(tracks, (value, path) => {
    const key = String(path.at(-1));
    if (!NOISE.includes(key) || typeof value === "object") return value;
    // A stream's event has `data` too, so only a part's counts.
    const isData = path.some(
      (step, at) => DATA.includes(String(step)) || (step === "data" && path[at - 2] === "parts"),
    );
    return isData ? value : undefined;
  });
  const gists = Object.entries(tracks).map(([name, { path, calls }]) => {
    const isTool = calls.some(({ request }) => !request.method);
    const pairs = (isTool ? calls : (quiet[name]?.calls ?? [])).map(({ request, response }) =>
      [request, response].map((json) => likenessOf(json, ignore).text),
    );
    // The sort is stable, so calls that ask the same keep their order.
    return [name, [path, pairs.sort(([a = ""], [b = ""]) => Number(a > b) - Number(a < b))]];
  });
  return JSON.stringify(sortedKeys(Object.fromEntries(gists)));
}
