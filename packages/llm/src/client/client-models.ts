import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { callModel } from "../call/call-model.js";
import type { Model } from "../call/model.js";
import { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { CallLimits } from "../config/config-fields.js";
import { checkCount, fail, resolveLimits } from "../config/field-checks.js";
import { ContextWindow } from "../context/context-window.js";
import { withCallbacks } from "../langchain/callbacks.js";
import { LangChainModel } from "../langchain/langchain-model.js";
import type { ManagedModel } from "../middleware/fallbacks.js";
import { ProviderModel } from "../providers/provider-model.js";
import type { ChatModelClientOptions } from "./client-options.js";

/** A client's first model and then its fallbacks, each with its own limits and context window. */
export function modelsOf(options: ChatModelClientOptions): [ManagedModel, ...ManagedModel[]] {
  const { chatModelConfig: config, chatModel } = options;
  const first = config ?? chatModel;
  if (!first || (config && chatModel)) {
    const fix = "Give chatModelConfig: ChatModelClientConfig.fromEnv(), or a chatModel.";
    fail(`ChatModelClient needs exactly one model. ${fix}`);
  }
  return [
    managed(first, options, checkCount("contextWindow", options.contextWindow)),
    ...(options.fallbacks ?? config?.fallbacks ?? []).map((source) => managed(source, options)),
  ];
}

function managed(source: ChatModelClientConfig | BaseChatModel, own: CallLimits, contextWindow?: number): ManagedModel {
  if (!isConfig(source)) return withLimits(new LangChainModel(source), own, new ContextWindow({ contextWindow }));
  // Ollama has to be told of the window too.
  const config = contextWindow ? withWindow(source, contextWindow) : source;
  const model = withCallbacks(new ProviderModel(config), config.clientName ?? config.model);
  const limits = { timeoutMs: own.timeoutMs ?? config.timeoutMs, maxRetries: own.maxRetries ?? config.maxRetries };
  return withLimits(model, limits, new ContextWindow(config));
}

function withLimits(model: Model, given: CallLimits, window: ContextWindow): ManagedModel {
  const limits = resolveLimits(given);
  return {
    name: model.name,
    call: (request, context) =>
      window.wrapModelCall(request, (fitted) => callModel(model, limits, fitted, context), context.canRestart),
  };
}

/** By its shape, since it may come from another copy of this package. */
function isConfig(source: ChatModelClientConfig | BaseChatModel): source is ChatModelClientConfig {
  return typeof source === "object" && !("getLsParams" in source) && "provider" in source && "model" in source;
}

function withWindow(config: ChatModelClientConfig, contextWindow: number): ChatModelClientConfig {
  return new ChatModelClientConfig({ ...config, apiKey: config.apiKey ?? "", headers: config.headers, contextWindow });
}
