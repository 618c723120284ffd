import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { checkRequest, ProviderError } from "../model/provider-rules.js";
import type { ModelRequest } from "../model/script.js";
import type { ScriptPlayer } from "../model/script-player.js";
import { countInput } from "../model/tokens.js";
import { JSON_TYPE, plainHeaders } from "../wire/http.js";
import { firstError, type Problem, type ReceivedRequest, type ServerState } from "./formats/rules.js";
import type { WireFormat } from "./formats/wire-format.js";
import type { Provider } from "./providers/provider.js";
import { sendAnswer } from "./send-answer.js";

/** A request that the server refused by its own rules. */
export interface ModelRefusal {
  status: number;
  message: string;
}

/** Takes each HTTP request through a provider's rules to the script, and sends the reply or the refusal. */
export class Responder {
  readonly refusals: ModelRefusal[] = [];

  constructor(
    private readonly player: ScriptPlayer,
    private readonly provider: Provider,
    private readonly state: ServerState,
  ) {}

  async respond(http: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = "", query = ""] = (http.url ?? "").split("?");
    const format = http.method === "POST" ? this.#formatAt(path) : undefined;
    const hangUp = new AbortController();
    response.on("close", () => response.writableEnded || hangUp.abort());
    let admitted = false;
    try {
      if (!format) throw new ProviderError(404, `No model API at ${http.method} ${path}.`);
      const body: unknown = JSON.parse(await text(http));
      const { model = "", maxTokens, ...read } = format.read(body, path);
      const headers = plainHeaders(http.headers);
      const request: ModelRequest = { ...read, body, path, headers, signal: hangUp.signal };
      const incoming = { body, request, model, query, server: this.state };
      const answer = await this.player.answer(request, {
        check: () => {
          this.#check(format, incoming);
          admitted = true;
        },
        outputLimit: this.#outputLimit(maxTokens),
        newCallId: () => format.newCallId?.(incoming),
        quotaError: () => format.quotaError(),
        cacheUsage: (tokens) => format.cacheUsage?.(incoming, tokens),
      });
      await sendAnswer(response, format, incoming, answer, () => this.player.count(answer));
    } catch (thrown) {
      // An unreadable request and a script that throws are both 400, which no client retries.
      const error = thrown instanceof ProviderError ? thrown : new ProviderError(400, String(thrown));
      if (!admitted && !response.destroyed) this.refusals.push({ status: error.status, message: error.message });
      if (response.headersSent) return void response.destroy();
      const body = (format ?? this.provider.formats[0]).errorBody(error);
      response.writeHead(error.status, { ...JSON_TYPE, ...error.headers }).end(JSON.stringify(body));
    }
  }

  #formatAt(path: string): WireFormat | undefined {
    const { formats, basePath, pathPrefix } = this.provider;
    return formats.find((format) => {
      const match = format.path.exec(path);
      const prefix = path.slice(0, match?.index);
      return match && (pathPrefix?.test(prefix) ?? prefix === basePath);
    });
  }

  #check(format: WireFormat, incoming: ReceivedRequest<unknown>): void {
    throwFirst(this.#checkKey(incoming));
    throwFirst(format.check(incoming));
    checkRequest(incoming.request, format.toolName);
    const limit = format.contextWindow?.(incoming) ?? this.state.contextWindow;
    if (limit === undefined) return;
    const tokens = countInput(incoming.request.messages);
    if (tokens > limit) throwFirst(format.tooLong(tokens, limit, incoming));
  }

  #checkKey({ request: { headers }, query }: ReceivedRequest<unknown>): Problem {
    const { keyHeaders = ["authorization"], keyOptional, keyInQuery, badKey } = this.provider;
    if (keyOptional && this.state.apiKey === undefined) return undefined;
    const keys = keyHeaders.map((name) =>
      name === "authorization" ? /^Bearer (.+)/i.exec(headers[name] ?? "")?.[1] : headers[name],
    );
    const key = keys.find(Boolean) ?? (keyInQuery ? new URLSearchParams(query).get("key") : undefined);
    return (!key || key !== (this.state.apiKey ?? key)) && badKey(!key);
  }

  // The lenient server writes what the script says, however little the caller asked for.
  #outputLimit(asked: number | null | undefined): number | undefined {
    const { provider, maxOutputTokens } = this.state;
    if (!provider && maxOutputTokens === undefined) return undefined;
    return Math.min(asked && asked > 0 ? asked : Infinity, maxOutputTokens ?? Infinity);
  }
}

function throwFirst(problem: Problem): void {
  const error = firstError(problem);
  if (error) throw error;
}
