import { AsyncResource } from "node:async_hooks";
import { onNextBeat, withoutAmbientConfig } from "@bradk/core/calls";
import { type HttpResponse, httpRequest, type TlsFiles } from "@bradk/core/spi";
import { createParser } from "eventsource-parser";
import { ProviderError } from "../call/failure.js";
import type { WireFormat } from "./formats/wire-format.js";

/** One request to a provider, and who gets its reply. */
export interface JsonRequest {
  url: URL;
  headers: Record<string, string>;
  /** Headers that may hold a secret. They are not sent on to another origin. */
  credentials: Record<string, string>;
  /** For the origin of `url` alone, as the credentials are. */
  tls?: TlsFiles;
  body: object;
  framing: WireFormat["framing"];
  signal: AbortSignal;
  /** Any bytes have arrived. */
  onAlive(): void;
  /** Whether what arrives now may wait a moment, to be read together with what follows. */
  mayWait(): boolean;
  /** Gets each event of a stream, or else the whole body, as JSON text. If it throws, the connection is closed. */
  onJson(json: string): void;
}

const MAX_REDIRECTS = 5;

/** Sends a request and reads its reply to the end, in the caller's async context. */
export async function postJson(post: JsonRequest): Promise<void> {
  const { framing, onAlive, onJson } = post;
  const response = await sendFollowingRedirects(post);
  onAlive();
  if (response.statusCode >= 300) {
    const retryAfter = response.headers["retry-after"]?.toString();
    throw new ProviderError(response.statusCode, await response.body.text(), retryAfter);
  }
  const feed = framing === "lines" ? lineSplitter(onJson) : eventSplitter(onJson);
  const decoder = new TextDecoder();
  let isStream = framing === "lines" ? true : undefined;
  let body = "";
  await readBody(response.body, post, (bytes) => {
    const text = decoder.decode(bytes, { stream: true });
    // Some servers answer a request for events with one JSON body, and some name the wrong content type.
    if (isStream === undefined && text.trim()) isStream = !/^\s*[{[]/.test(text);
    if (isStream) feed(text);
    else if (isStream === false) body += text;
  });
  if (body) return onJson(body);
  try {
    // A stream's last piece may lack its line break. If it is not whole, the reply has no ending, and is retried.
    feed("\n\n");
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
}

/** Hands `take` the body's bytes: at once, or on the next beat if they may wait. */
function readBody(body: HttpResponse["body"], post: JsonRequest, take: (bytes: Buffer) => void): Promise<void> {
  const context = new AsyncResource("bradk.model-reply");
  const held: Buffer[] = [];
  return new Promise((resolve, reject) => {
    if (body.errored) return reject(body.errored);
    const takeHeld = () => {
      try {
        if (held.length > 0) context.runInAsyncScope(take, undefined, Buffer.concat(held.splice(0)));
      } catch (error) {
        reject(error);
        body.off("data", onData).destroy();
      }
    };
    const onData = (bytes: Buffer) => {
      post.onAlive();
      held.push(bytes);
      if (post.mayWait()) onNextBeat("read", takeHeld);
      else takeHeld();
    };
    body.on("end", takeHeld).on("end", resolve).on("error", takeHeld).on("error", reject).on("data", onData);
  });
}

async function sendFollowingRedirects({ url, credentials, signal, ...post }: JsonRequest): Promise<HttpResponse> {
  const body = JSON.stringify(post.body);
  const common = { "content-type": "application/json", "accept-encoding": "identity", "user-agent": "bradk" };
  for (let [target, redirects] = [url, 0]; ; redirects++) {
    const isOwn = target.origin === url.origin;
    const headers = { ...common, ...post.headers, ...(isOwn && credentials) };
    // A connection keeps the async context that it was opened in, which would keep a whole run alive after its end.
    const response: HttpResponse = await withoutAmbientConfig(() =>
      httpRequest(target, { method: "POST", headers, body, signal, tls: isOwn ? post.tls : undefined }),
    );
    const { location } = response.headers;
    // The other redirects turn a POST into a GET.
    if (![307, 308].includes(response.statusCode) || !location || redirects === MAX_REDIRECTS) return response;
    await response.body.dump();
    target = new URL(String(location), target);
  }
}

function eventSplitter(onJson: JsonRequest["onJson"]): (text: string) => void {
  let done = false;
  const parser = createParser({
    onEvent({ data }) {
      // The body is read to its end even after [DONE], so that the connection can be used again.
      done ||= data.startsWith("[DONE]");
      if (!done && data) onJson(data);
    },
  });
  return (text) => parser.feed(text);
}

function lineSplitter(onJson: JsonRequest["onJson"]): (text: string) => void {
  let rest = "";
  return (text) => {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.trim()) onJson(line);
  };
}
