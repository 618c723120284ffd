import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { checkRequest, ProviderError } from "../model/provider-rules.js";
import type { ModelRequest } from "../model/script.js";
import type { ScriptPlayer } from "../model/script-player.js";
import type { Provider } from "./providers/provider.js";
import { firstError } from "./rules.js";
import { sendAnswer, sendError, toProviderError } from "./send-answer.js";
import type { Incoming, Problem, ServerState, WireFormat } from "./wire-format.js";

/** A request that the server refused by its own rules. */
export interface ModelRefusal {
  status: number;
  message: string;
}

/** Takes each HTTP request through a provider's rules to the script, and sends what comes of it. */
export class Responder {
  readonly refusals: ModelRefusal[] = [];

  constructor(
    private readonly player: ScriptPlayer,
    private readonly provider: Provider,
    private readonly state: ServerState,
    private readonly apiKey: string | undefined,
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
      const headers = Object.fromEntries(Object.entries(http.headers).map(([name, value]) => [name, String(value)]));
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
      const error = toProviderError(thrown);
      if (!admitted && !response.destroyed) this.refusals.push({ status: error.status, message: error.message });
      sendError(response, format ?? this.provider.formats[0], error);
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

  #check(format: WireFormat, incoming: Incoming<unknown>): void {
    throwFirst(this.#checkKey(incoming));
    throwFirst(format.check(incoming));
    checkRequest(incoming.request, format.toolName);
    throwFirst(format.fit(incoming));
  }

  #checkKey({ request: { headers }, query }: Incoming<unknown>): Problem {
    const { keyHeaders = ["authorization"], keyOptional, keyInQuery, badKey } = this.provider;
    if (keyOptional && this.apiKey === undefined) return undefined;
    const keys = keyHeaders.map((name) =>
      name === "authorization" ? /^Bearer (.+)/i.exec(headers[name] ?? "")?.[1] : headers[name],
    );
    const key = keys.find(Boolean) ?? (keyInQuery ? new URLSearchParams(query).get("key") : undefined);
    return (!key || key !== (this.apiKey ?? key)) && badKey(!key);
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
