import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json, text } from "node:stream/consumers";
import { loadPage, type ResponseLine } from "@bradk/console";
import { messageOf } from "@bradk/core/spi";
import { listenOnLoopback } from "../process/ports.js";
import type { AgentRelay } from "./agent-relay.js";
import { pageCall } from "./page-calls.js";

const USUAL_PORT = 9700;
const MAX_BODY_BYTES = 1024 * 1024;

/** The agent's own routes that the page uses. No other is passed on. */
const AGENT_ROUTE =
  /^(GET \/bradk\/(me|inbox|tasks(\/[^/]+(\/timeline)?)?)|POST \/(bradk\/tasks\/[^/]+\/(answer|retry)|tasks\/[^/]+:cancel))$/;

const HEADERS = {
  "content-security-policy": "default-src 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

function send(response: ServerResponse, status: number, body: string, type = "text/plain"): void {
  response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
}

/**
 * The playground holds the user's credentials for the agent, so only its own page may use it. The Origin check stops a
 * page on another site, and the Host check stops one that has pointed its own name at loopback.
 */
function isOwnPage({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

/** Answers with the agent's own JSON, or in the same form with why there is none. */
async function passOn(relay: AgentRelay, path: string, request: IncomingMessage, response: ServerResponse) {
  const { status, body } = await relay
    .request(path, request.method === "POST" ? await text(request) : undefined)
    .catch((error) => ({ status: 502, body: JSON.stringify({ error: { message: messageOf(error) } }) }));
  send(response, status, body, "application/json");
}

async function answerCall(relay: AgentRelay, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const call = pageCall.safeParse(await json(request).catch(() => undefined)).data;
  if (!call) return send(response, 400, "That is not a call that the playground knows.");

  const hungUp = new AbortController();
  const { signal } = hungUp;
  response.on("close", () => hungUp.abort());
  response.writeHead(200, { ...HEADERS, "content-type": "application/x-ndjson" });
  const write = (line: ResponseLine) => response.write(`${JSON.stringify(line)}\n`);
  try {
    for await (const update of relay.call(call, signal)) if (!write(update)) await once(response, "drain", { signal });
  } catch (error) {
    write({ error: messageOf(error) });
  }
  response.end();
}

/** Serves the page on loopback, and passes its calls to `relay` and nowhere else. Returns the page's address. */
export async function servePlayground(relay: AgentRelay, port: number | undefined): Promise<string> {
  const page = await loadPage("playground");
  async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (!isOwnPage(request)) return send(response, 403, "The playground answers only its own page, on localhost.");
    const { method, headers } = request;
    if (method === "POST" && headers["content-type"] !== "application/json")
      return send(response, 415, "Send application/json.");
    if (method === "POST" && !(Number(headers["content-length"]) <= MAX_BODY_BYTES)) {
      return send(response, 413, "The playground sends messages of up to 1 MiB. Shorten this one.");
    }
    const { pathname, search } = new URL(request.url ?? "/", "http://localhost");
    if (method === "POST" && pathname === "/api/call") return answerCall(relay, request, response);
    if (pathname === "/api/agent") return send(response, 200, JSON.stringify(relay.status()), "application/json");
    if (AGENT_ROUTE.test(`${method} ${pathname}`)) return passOn(relay, pathname + search, request, response);
    const file = pathname === "/" ? page.document : page.assets.get(pathname.replace("/bradk/console/", ""));
    return file ? response.writeHead(200, file.headers).end(file.body) : send(response, 404, "There is no such page.");
  }
  const server = createServer((request, response) => answer(request, response).catch(() => response.destroy()));
  return `http://127.0.0.1:${await listenOnLoopback(server, { chosen: port, usual: USUAL_PORT, setting: "--port" })}`;
}
