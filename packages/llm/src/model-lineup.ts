import { BradkError } from "@bradk/core";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Model } from "./call/model.js";
import { type CallScope, callModel } from "./call/model-caller.js";
import type { ChatModelClientOptions } from "./client-options.js";
import { type CallLimits, resolveLimits } from "./config/call-limits.js";
import { ChatModelClientConfig } from "./config/chat-model-client-config.js";
import { checkCount } from "./config/field-checks.js";
import { ContextWindow } from "./context/context-window.js";
import { withCallbacks } from "./langchain/callbacks.js";
import { LangChainModel } from "./langchain/langchain-model.js";
import { type Send, throughMiddleware } from "./middleware/chain.js";
import { fallbacks } from "./middleware/fallbacks.js";
import { ProviderModel } from "./providers/provider-model.js";

interface Entry {
  model: Model;
  limits: Required<CallLimits>;
  window: ContextWindow;
}

/** A client's first model and its fallbacks, each with its own limits and context window. */
export class ModelLineup {
  readonly #first: Entry;
  readonly #others: Entry[];

  constructor(options: ChatModelClientOptions) {
    const { chatModelConfig: config, chatModel } = options;
    const first = config ?? chatModel;
    if (!first || (config && chatModel)) {
      const fix = "Give chatModelConfig: ChatModelClientConfig.fromEnv(), or a chatModel.";
      throw new BradkError("model_config", `ChatModelClient needs exactly one model. ${fix}`);
    }
    this.#first = entryOf(first, options, checkCount("contextWindow", options.contextWindow));
    this.#others = (options.fallbacks ?? config?.fallbacks ?? []).map((source) => entryOf(source, options));
  }

  /** What makes one call. */
  sender(scope: CallScope): Send {
    const senderOf = ({ model, limits, window }: Entry) =>
      throughMiddleware([window.middleware(scope.canRestart)], (request) => callModel(model, limits, request, scope));
    const others = this.#others.map((entry) => ({ name: entry.model.name, send: senderOf(entry) }));
    return throughMiddleware(others.length > 0 ? [fallbacks(others, scope)] : [], senderOf(this.#first));
  }
}

function entryOf(source: ChatModelClientConfig | BaseChatModel, own: CallLimits, contextWindow?: number): Entry {
  if (!isConfig(source)) {
    return {
      model: new LangChainModel(source),
      limits: resolveLimits(own),
      window: new ContextWindow({ contextWindow }),
    };
  }
  // Ollama has to be told of the window too.
  const config = contextWindow ? withWindow(source, contextWindow) : source;
  return {
    model: withCallbacks(new ProviderModel(config), config.clientName ?? config.model),
    limits: resolveLimits({
      timeoutMs: own.timeoutMs ?? config.timeoutMs,
      maxRetries: own.maxRetries ?? config.maxRetries,
    }),
    window: new ContextWindow(config),
  };
}

/** By its shape, since it may come from another copy of this package. */
function isConfig(source: ChatModelClientConfig | BaseChatModel): source is ChatModelClientConfig {
  return typeof source === "object" && !("_llmType" in source) && "provider" in source && "model" in source;
}

function withWindow(config: ChatModelClientConfig, contextWindow: number): ChatModelClientConfig {
  return new ChatModelClientConfig({ ...config, apiKey: config.apiKey ?? "", headers: config.headers, contextWindow });
}
