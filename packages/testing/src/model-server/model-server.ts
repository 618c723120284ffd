import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { countInput } from "../model/messages.js";
import { checkRequest, ProviderError, refuse } from "../model/provider-rules.js";
import type { ModelRequest, ModelScript, ScriptUsage } from "../model/script.js";
import { type Answer, pacedPings, pacedTokens, ScriptPlayer } from "../model/script-player.js";
import type { ModelServerOptions } from "../model/server-options.js";
import { JSON_TYPE, listenOnLoopback, plainHeaders } from "../wire/http.js";
import type { Problem, ReceivedRequest, WireFormat } from "./formats/wire-format.js";
import type { Provider } from "./providers/provider.js";
import { findProvider } from "./providers/providers.js";

/** A request that the server refused by its own rules. */
export interface ModelRefusal {
  status: number;
  message: string;
}

/** A running scripted model server. */
export interface ModelServer extends AsyncDisposable {
  /** The origin, which is the base URL for Anthropic, Ollama and Google clients. */
  readonly url: string;
  /** The base URL for the provider's clients, or with no `provider` for OpenAI-compatible ones. */
  readonly baseUrl: string;
  /** The variables that point an agent at this server, with the provider's key variable. */
  readonly env: { MODEL: string; MODEL_PROVIDER: string; BASE_URL: string; [keyVariable: string]: string };
  /** Every request so far that could be read, refused ones included. */
  readonly requests: readonly ModelRequest[];
  /** What the server has refused by its own rules. The script's errors are not listed. */
  readonly refusals: readonly ModelRefusal[];
  /** Tokens spent so far. */
  readonly usage: ScriptUsage;
  /** Stops listening and drops open connections. */
  close(): Promise<void>;
}

/**
 * Serves a script on loopback in the OpenAI, Anthropic, Ollama and Google formats, chosen by the request's path. With a
 * `provider`, it stands in for that one and enforces its rules.
 *
 * @example
 * const server = await startModelServer((request) => `You said: ${request.messages.at(-1)?.text}`);
 * const claude = await startModelServer(["Hello."], { provider: "anthropic" });
 */
export async function startModelServer(script: ModelScript, options: ModelServerOptions = {}): Promise<ModelServer> {
  const provider = findProvider(options.provider);
  const player = new ScriptPlayer(script, options);
  const server = { ...options, promptCache: new Set<string>() };
  const refusals: ModelRefusal[] = [];

  async function respond(http: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = "", query = ""] = (http.url ?? "").split("?");
    const format = http.method === "POST" ? formatAt(path, provider) : undefined;
    const hangUp = new AbortController();
    response.on("close", () => response.writableEnded || hangUp.abort());
    let admitted = false;
    try {
      if (!format) throw new ProviderError(404, `No model API at ${http.method} ${path}.`);
      const body: unknown = JSON.parse(await text(http));
      const { model = "", maxTokens, ...read } = format.read(body, path);
      const request = { ...read, body, path, headers: plainHeaders(http.headers), signal: hangUp.signal };
      const incoming = { body, request, model, query, server };
      const answer = await player.answer(request, {
        check() {
          checkKey(incoming, provider);
          checkRules(incoming, format);
          admitted = true;
        },
        outputLimit: outputLimit(maxTokens, options),
        newCallId: () => format.newCallId?.(incoming),
        quotaError: format.quotaError,
        cacheUsage: (tokens) => format.cacheUsage?.(incoming, tokens),
      });
      await sendAnswer(response, format, incoming, answer, () => player.count(answer));
    } catch (thrown) {
      // An unreadable request and a script that throws are both 400, which no client retries.
      const error = thrown instanceof ProviderError ? thrown : new ProviderError(400, String(thrown));
      if (!admitted && !response.destroyed) refusals.push({ status: error.status, message: error.message });
      if (response.headersSent) return void response.destroy();
      const body = (format ?? provider).errorBody(error);
      response.writeHead(error.status, { ...JSON_TYPE, ...error.headers }).end(JSON.stringify(body));
    }
  }

  const { url, close } = await listenOnLoopback(respond, options.port);
  const { agentProvider = "openai", keyVariable = `${agentProvider.toUpperCase()}_API_KEY` } = provider;
  const baseUrl = `${url}${provider.basePath}`;
  return {
    url,
    baseUrl,
    env: {
      MODEL: options.model ?? provider.model,
      MODEL_PROVIDER: agentProvider,
      BASE_URL: baseUrl,
      [keyVariable]: options.apiKey ?? "sk-scripted-model",
    },
    requests: player.requests,
    refusals,
    get usage() {
      return { ...player.usage };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function formatAt(path: string, provider: Provider): WireFormat | undefined {
  return [provider, ...(provider.otherFormats ?? [])].find((format) => {
    const match = format.path.exec(path);
    const prefix = path.slice(0, match?.index);
    return match && (provider.pathPrefix?.test(prefix) ?? prefix === provider.basePath);
  });
}

function checkKey({ request: { headers }, query, server }: ReceivedRequest<unknown>, provider: Provider): void {
  const { keyHeaders = ["authorization"], keyOptional, keyInQuery, badKey } = provider;
  if (keyOptional && server.apiKey === undefined) return;
  const keys = keyHeaders.map((name) =>
    name === "authorization" ? /^Bearer (.+)/i.exec(headers[name] ?? "")?.[1] : headers[name],
  );
  const key = keys.find(Boolean) ?? (keyInQuery ? new URLSearchParams(query).get("key") : undefined);
  if (!key || key !== (server.apiKey ?? key)) throw badKey(!key);
}

function checkRules(incoming: ReceivedRequest<unknown>, format: WireFormat): void {
  for (const rule of [...(format.rules ?? []), format.check]) throwFirst(rule(incoming));
  checkRequest(incoming.request, format.toolName);
  const limit = format.contextWindow?.(incoming) ?? incoming.server.contextWindow;
  if (limit === undefined) return;
  const tokens = countInput(incoming.request.messages);
  if (tokens > limit) throwFirst(format.tooLong(tokens, limit, incoming));
}

function throwFirst(problem: Problem): void {
  if (!problem) return;
  if (typeof problem === "string") refuse(problem);
  if (problem instanceof ProviderError) throw problem;
  problem.forEach(throwFirst);
}

// The lenient server writes what the script says, however little the caller asked for.
function outputLimit(asked: number | null | undefined, { provider, maxOutputTokens }: ModelServerOptions): number {
  if (!provider && maxOutputTokens === undefined) return Infinity;
  return Math.min(asked && asked > 0 ? asked : Infinity, maxOutputTokens ?? Infinity);
}

/** Sends an answer at its scripted pace. `onWhole` is called just before the end of one that is not cut short. */
async function sendAnswer(
  response: ServerResponse,
  format: WireFormat,
  incoming: ReceivedRequest<unknown>,
  answer: Answer,
  onWhole: () => void,
): Promise<unknown> {
  const { stream, signal } = incoming.request;
  const reasoning = format.reasoning ? format.reasoning(incoming, answer.reasoning) : answer.reasoning;
  const writer = format.write(incoming, { ...answer, reasoning });
  response.writeHead(200, stream ? { "content-type": format.streamType ?? "text/event-stream" } : JSON_TYPE);
  if (answer.raw !== undefined) return response.end(answer.raw);
  if (stream) {
    response.write(writer.open());
    if (answer.pingMs) for await (const _ of pacedPings(answer, signal)) response.write(writer.ping());
    const thought = writer.think();
    if (thought) response.write(thought);
    for await (const token of pacedTokens(answer, signal)) response.write(writer.token(token));
    if (answer.failure) return response.end(writer.fail(answer.failure));
  }
  const rest = stream ? writer.close() : JSON.stringify(writer.whole());
  // A cut reply still ends as valid HTTP, as it does behind a proxy: the case that clients are likeliest to miss.
  if (answer.cutAfterTokens !== undefined) return response.end(stream ? "" : rest.slice(0, rest.length / 2));
  onWhole();
  return response.end(rest);
}
