import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { extname } from "node:path";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { messageOf } from "@bradk/core/spi";
import { PACKAGE_DIRECTORY } from "../installation.js";
import { listenOnLoopback } from "../process/ports.js";
import type { AgentRelay } from "./agent-relay.js";
import { pageCall, type ResponseLine } from "./page-api.js";

const USUAL_PORT = 9700;
const MAX_BODY_BYTES = 1024 * 1024;

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "x-dns-prefetch-control": "off",
  "cache-control": "no-store",
};

const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** The page's files by name: bundled now when running from source, and otherwise as the build left them. */
async function pageFiles(): Promise<Map<string, Uint8Array>> {
  if (import.meta.url.endsWith(".ts")) {
    return (await import(pathToFileURL(`${PACKAGE_DIRECTORY}page/bundle.js`).href)).bundlePage();
  }
  const folder = `${PACKAGE_DIRECTORY}dist/page`;
  const files = new Map<string, Uint8Array>();
  for (const name of await readdir(folder)) files.set(name, await readFile(`${folder}/${name}`));
  return files;
}

function send(response: ServerResponse, status: number, body: string | Uint8Array, type = "text/plain"): void {
  response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
}

/**
 * The playground holds the user's credentials for the agent, so only its own page may use it. The Origin check stops a
 * page on another site, and the Host check stops one that has pointed its own name at loopback.
 */
function isOwnPage({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

async function answerCall(relay: AgentRelay, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.headers["content-type"] !== "application/json") return send(response, 415, "Send application/json.");
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
    return send(response, 413, "The playground sends messages of up to 1 MiB. Shorten this one.");
  }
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
  const files = await pageFiles();
  const server = createServer((request, response) => {
    if (!isOwnPage(request)) return send(response, 403, "The playground answers only its own page, on localhost.");
    const path = request.url?.split("?")[0] ?? "/";
    if (request.method === "POST" && path === "/api/call") {
      return void answerCall(relay, request, response).catch(() => response.destroy());
    }
    if (path === "/api/agent") return send(response, 200, JSON.stringify(relay.status()), "application/json");
    const name = path.slice(1) || "index.html";
    const file = files.get(name);
    return file ? send(response, 200, file, TYPES[extname(name)]) : send(response, 404, "There is no such page.");
  });
  return `http://127.0.0.1:${await listenOnLoopback(server, { chosen: port, usual: USUAL_PORT, setting: "--port" })}`;
}
