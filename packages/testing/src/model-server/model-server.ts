import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { ProviderError } from "../model/provider-rules.js";
import type { ModelRequest, ModelScript, ScriptOptions, ScriptUsage } from "../model/script.js";
import { pacedTokens, ScriptPlayer } from "../model/script-player.js";
import { anthropic } from "./anthropic.js";
import { google } from "./google.js";
import { ollama } from "./ollama.js";
import { openai } from "./openai.js";
import type { WireFormat } from "./wire-format.js";

/** Options of {@link startModelServer}. */
export interface ModelServerOptions extends ScriptOptions {
  /** Default: any free port. */
  port?: number;
}

/** A running scripted model server. */
export interface ModelServer extends AsyncDisposable {
  /** The origin, which is the base URL for Anthropic, Ollama and Google clients. */
  readonly url: string;
  /** The base URL for OpenAI-compatible clients. */
  readonly baseUrl: string;
  /** The variables that point an agent at this server. */
  readonly env: { MODEL: string; MODEL_PROVIDER: string; BASE_URL: string; OPENAI_API_KEY: string };
  /** Every request so far that could be read, refused ones included. */
  readonly requests: readonly ModelRequest[];
  /** Tokens spent so far. */
  readonly usage: ScriptUsage;
  /** Stops listening and drops open connections. */
  close(): Promise<void>;
}

const FORMATS = [openai, anthropic, ollama, google];
const JSON_TYPE = { "content-type": "application/json" };

/**
 * Serves a script on loopback in the OpenAI, Anthropic, Ollama and Google formats, chosen by the request's path.
 *
 * @example
 * const server = await startModelServer((request) => `You said: ${request.messages.at(-1)?.text}`);
 */
export async function startModelServer(script: ModelScript, options: ModelServerOptions = {}): Promise<ModelServer> {
  const player = new ScriptPlayer(script, options);
  const server = createServer((request, response) => {
    const [path = ""] = (request.url ?? "").split("?");
    const format = request.method === "POST" ? FORMATS.find((format) => format.path.test(path)) : undefined;
    if (!format) return fail(response, openai, new ProviderError(404, `No model API at ${request.method} ${path}.`));
    serve(player, format, path, request, response).catch((error) => fail(response, format, error));
  });
  // Closing idle sockets would race with a slow client's next request.
  server.keepAliveTimeout = 0;
  await once(server.listen({ port: options.port ?? 0, host: "127.0.0.1", backlog: 4096 }), "listening");

  // A TCP server's address is never a string.
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const baseUrl = `${url}/v1`;
  const close = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  return {
    url,
    baseUrl,
    env: { MODEL: "scripted", MODEL_PROVIDER: "openai", BASE_URL: baseUrl, OPENAI_API_KEY: "sk-scripted-model" },
    requests: player.requests,
    get usage() {
      return { ...player.usage };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

async function serve(
  player: ScriptPlayer,
  format: WireFormat,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  const hangUp = new AbortController();
  response.on("close", () => response.writableEnded || hangUp.abort());
  const exchange = format.read(await text(request), path);
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const answer = await player.answer({ ...exchange.request, headers, signal: hangUp.signal });
  const { stream } = exchange.request;
  const cut = answer.cutAfterTokens !== undefined;

  response.writeHead(200, stream ? { "content-type": format.streamType } : JSON_TYPE);
  if (answer.raw !== undefined) return response.end(answer.raw);
  if (stream) {
    response.write(exchange.open?.(answer) ?? "");
    for await (const token of pacedTokens(answer, hangUp.signal)) response.write(exchange.token(token));
  }
  const rest = stream ? exchange.close(answer) : JSON.stringify(exchange.whole(answer));
  // A cut reply still ends as valid HTTP, as it does behind a proxy: the case that clients are likeliest to miss.
  if (cut) return response.end(stream ? "" : rest.slice(0, rest.length / 2));
  player.count(answer);
  return response.end(rest);
}

function fail(response: ServerResponse, format: WireFormat, error: unknown): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  // An unreadable request and a script that throws are both 400, which no client retries.
  const { status, message, headers } = error instanceof ProviderError ? error : new ProviderError(400, String(error));
  response
    .writeHead(status, { ...JSON_TYPE, ...headers })
    .end(JSON.stringify(format.errorBody(status, message, headers["retry-after"])));
}
