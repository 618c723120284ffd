import type { IncomingMessage, ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { JSON_TYPE, listenOnLoopback } from "../wire/http.js";
import { isObject, parsedIfJson, withStrings } from "../wire/json.js";
import { recordedBody, replayedBody, withoutPerCallFields } from "./bodies.js";
import type { Player } from "./player.js";
import type { Recorder } from "./recorder.js";
import type { RecordedRequest } from "./recording.js";
import type { Secrets } from "./secrets.js";

/** One request to a proxy. */
interface ProxyRequest {
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  /** At the proxy's own origin. */
  url: URL;
  bytes: Buffer;
  body: unknown;
  /** Undefined for a message that only maintains an MCP session. Those are not recorded. */
  request?: RecordedRequest;
}

/** In a recorded agent card, where the agent's own address was. */
const ORIGIN = "http://recorded.invalid";
const HOP_HEADERS =
  /^(?:host|connection|keep-alive|expect|upgrade|te|transfer-encoding|content-length|(?:accept|content)-encoding)$/;
const KEPT_HEADERS = ["content-type", "retry-after"];

const isCard = ({ pathname }: URL) => /\/agent(?:-card)?\.json$/.test(pathname);

/** Starts a loopback stand-in for one server. Closing it waits until its calls are recorded. */
async function listen(path: string, secrets: Secrets, handle: (exchange: ProxyRequest) => Promise<unknown>) {
  const pending = new Set<Promise<unknown>>();
  const server = await listenOnLoopback(async (incoming, outgoing) => {
    const { method = "GET", headers } = incoming;
    const url = new URL(server.url + incoming.url);
    // MCP's listening stream, which never ends and belongs to no call. A server is free not to offer one.
    if (method === "GET" && headers.accept === "text/event-stream" && !url.pathname.endsWith(":subscribe")) {
      return outgoing.writeHead(405).end();
    }
    const bytes = await buffer(incoming);
    const body = bytes.length > 0 ? parsedIfJson(bytes.toString()) : undefined;
    secrets.learn(Object.entries(headers));
    secrets.learnFields(body);
    const isNotification = isObject(body) && body.jsonrpc && (body.id === undefined || body.method === undefined);
    const isSessionMessage = isNotification || (method === "DELETE" && headers["mcp-session-id"]);
    const request = isSessionMessage
      ? undefined
      : { method, path: secrets.pathOf(url), body: withoutPerCallFields(body) };
    const handling = handle({ incoming, outgoing, url, bytes, body, request });
    pending.add(handling);
    return handling.finally(() => pending.delete(handling));
  });
  const close = async () => {
    await server.close();
    await Promise.allSettled(pending);
  };
  return { url: server.url + (path === "/" ? "" : path), close };
}

/** Passes requests on to `target`'s origin and nowhere else, and records them. */
export function recordingProxy(name: string, target: URL, recorder: Recorder) {
  const { secrets } = recorder;
  recorder.addTrack(name, secrets.pathOf(target));
  return listen(target.pathname + target.search, secrets, async ({ incoming, outgoing, url, bytes, request }) => {
    const call = request && recorder.begin(name, request);
    const hangUp = new AbortController();
    outgoing.on("close", () => hangUp.abort());
    const headers = Object.entries(incoming.headers).filter(([header]) => !HOP_HEADERS.test(header));
    const response = await fetch(target.origin + url.pathname + url.search, {
      method: incoming.method,
      headers: headers.map(([header, value]) => [header, String(value)]),
      body: bytes.length > 0 ? bytes : undefined,
      redirect: "error",
      signal: hangUp.signal,
    }).catch((error) => {
      if (hangUp.signal.aborted || !call) throw error;
      const problem = `"${name}" at ${target.origin} did not answer: ${error.cause?.message || error.message}.`;
      recorder.problems.push(problem);
      refuse(outgoing, undefined, problem);
    });
    if (!response) return;
    const passed = [...response.headers].filter(([header]) => !HOP_HEADERS.test(header));
    for (const cookie of response.headers.getSetCookie()) secrets.learn([["set-cookie", cookie.split(";")[0]]]);
    outgoing.writeHead(response.status, passed.flat()).flushHeaders();
    const chunks: Uint8Array[] = [];
    let unfinished: "left open" | "cut" | undefined;
    try {
      for await (const chunk of response.body ?? []) {
        chunks.push(chunk);
        if (!isCard(url)) outgoing.write(chunk);
      }
    } catch {
      unfinished = hangUp.signal.aborted ? "left open" : "cut";
    }
    let whole = Buffer.concat(chunks);
    if (isCard(url)) {
      // A client that follows the card has to stay with the proxy.
      outgoing.write(whole.toString().replaceAll(target.origin, url.origin));
      whole = Buffer.from(whole.toString().replaceAll(target.origin, ORIGIN));
    }
    const kept = Object.fromEntries(passed.filter(([header]) => KEPT_HEADERS.includes(header)));
    const body = recordedBody(whole, kept["content-type"] ?? "");
    if (call) call.response = { status: response.status, headers: kept, ...body, unfinished };
    if (unfinished) outgoing.socket?.end();
    else outgoing.end();
  });
}

/** Answers from the recording, and connects to nothing. */
export function replayingProxy(name: string, player: Player) {
  const { tracks, recordedAt } = player.recording;
  return listen(tracks[name]?.path ?? "/", player.secrets, async ({ outgoing, url, body, request }) => {
    if (!request) return outgoing.writeHead(202).end();
    const found = await player.answer(name, request).catch((error) => refuse(outgoing, body, error.message));
    if (!found) return;
    const response = isCard(url) ? withStrings(found, (text) => text.replaceAll(ORIGIN, url.origin)) : found;
    // With no status, the recorded caller gave up before any answer. So will this one.
    if (response.status === undefined) return;
    outgoing.writeHead(response.status, response.headers).flushHeaders();
    for (const chunk of replayedBody(response, body, Date.now() - Date.parse(recordedAt))) outgoing.write(chunk);
    if (response.unfinished === "cut") outgoing.socket?.end();
    return response.unfinished ?? outgoing.end();
  });
}

/** Answers in a way that no client tries again. */
function refuse(outgoing: ServerResponse, request: unknown, message: string): void {
  const rpc = isObject(request) && request.jsonrpc ? { jsonrpc: "2.0", id: request.id } : undefined;
  const body = rpc ? { ...rpc, error: { code: -32602, message } } : { error: { message } };
  outgoing.writeHead(rpc ? 200 : 400, JSON_TYPE).end(JSON.stringify(body));
}
