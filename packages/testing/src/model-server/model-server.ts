import type { ModelRequest, ModelScript, ScriptOptions, ScriptUsage } from "../model/script.js";
import { ScriptPlayer } from "../model/script-player.js";
import { listenOnLoopback } from "../wire/http.js";
import { findProvider, type ProviderName } from "./providers/providers.js";
import { type ModelRefusal, Responder } from "./responder.js";

/** Options of {@link startModelServer}. */
export interface ModelServerOptions extends ScriptOptions {
  /** Default: any free port. */
  port?: number;
  /** Serve only this provider's API, and refuse what it refuses. Default: every format, with few rules. */
  provider?: ProviderName;
  /** The model that `env` names. Rules that depend on the model follow the one that each request names. */
  model?: string;
  /** The only key to accept. By default a hosted provider takes any key, but not none. */
  apiKey?: string;
  /** The most tokens that a prompt may have, counted as for `usage`. Ollama cuts a longer one; the others refuse it. */
  contextWindow?: number;
  /** The most tokens that the model writes. A longer text is cut off, and some providers refuse a higher limit. */
  maxOutputTokens?: number;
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
  const responder = new Responder(player, provider, { ...options, promptCache: new Set() });
  const { url, close } = await listenOnLoopback(
    (request, response) => responder.respond(request, response),
    options.port,
  );
  const baseUrl = `${url}${provider.basePath}`;
  return {
    url,
    baseUrl,
    env: {
      MODEL: options.model ?? provider.model,
      MODEL_PROVIDER: provider.agentProvider ?? "openai",
      BASE_URL: baseUrl,
      [provider.keyVariable ?? "OPENAI_API_KEY"]: options.apiKey ?? "sk-scripted-model",
    },
    requests: player.requests,
    refusals: responder.refusals,
    get usage() {
      return { ...player.usage };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
