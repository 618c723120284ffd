import { BradkError, currentRun, type ErrorCode } from "@bradk/core";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { callModel, type ModelCaller } from "../call/call-model.js";
import { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { CallLimits } from "../config/config-fields.js";
import { checkCount, fail, resolveLimits } from "../config/field-checks.js";
import { withContextWindow } from "../context/context-window.js";
import { withCallbacks } from "../langchain/callbacks.js";
import { langChainModel } from "../langchain/langchain-model.js";
import { providerModel } from "../providers/provider-model.js";
import type { ChatModelClientOptions } from "./client-options.js";
import { withHealth } from "./model-health.js";

/** Faults of one model or its provider. A refusal or a content filter is a decision, so no other model is asked. */
const WORTH_ANOTHER_MODEL: readonly ErrorCode[] = [
  "model_error",
  "model_timeout",
  "model_output",
  "model_incomplete",
  "context_overflow",
  "unsupported",
];

/** Calls a client's first model and then its fallbacks, until one answers. The last failure is thrown. */
export function modelCallerOf(options: ChatModelClientOptions): ModelCaller {
  const { chatModelConfig: config, chatModel } = options;
  const first = config ?? chatModel;
  if (!first || (config && chatModel)) {
    const fix = "Give chatModelConfig: ChatModelClientConfig.fromEnv(), or a chatModel.";
    fail(`ChatModelClient needs exactly one model. ${fix}`);
  }
  const own = withLimits(first, options, checkCount("contextWindow", options.contextWindow));
  const fallbacks = (options.fallbacks ?? config?.fallbacks ?? []).map((source) => withLimits(source, options));
  return withHealth([own, ...fallbacks]).reduce((all, next) => ({ name: all.name, call: withFallback(all.call, next) }))
    .call;
}

function withFallback(call: ModelCaller, next: { name: string; call: ModelCaller }): ModelCaller {
  return (request, context) =>
    call(request, context).catch((error) => {
      const isFault = BradkError.is(error) && WORTH_ANOTHER_MODEL.includes(error.code);
      if (!isFault || context.signal.aborted || !context.canRestart()) throw error;
      currentRun()?.logger.warn({ err: error }, `The model failed, so the call falls back on ${next.name}.`);
      return next.call(request, context);
    });
}

/** A model with its own context window, retries and time-out around it. */
function withLimits(source: ChatModelClientConfig | BaseChatModel, own: CallLimits, contextWindow?: number) {
  const { model, config } = modelOf(source, contextWindow);
  const timeoutMs = own.timeoutMs ?? config?.timeoutMs;
  const limits = resolveLimits({ timeoutMs, maxRetries: own.maxRetries ?? config?.maxRetries });
  const call: ModelCaller = (request, context) => callModel(model, limits, request, context);
  return { name: model.name, config, call: withContextWindow(call, config ?? { contextWindow }) };
}

function modelOf(source: ChatModelClientConfig | BaseChatModel, contextWindow: number | undefined) {
  if (!isConfig(source)) return { model: langChainModel(source) };
  const { apiKey = "", headers } = source;
  // Ollama has to be told of the window too.
  const config = contextWindow ? new ChatModelClientConfig({ ...source, apiKey, headers, contextWindow }) : source;
  return { model: withCallbacks(providerModel(config), config.clientName ?? config.model), config };
}

/** By its shape, since it may come from another copy of this package. */
function isConfig(source: ChatModelClientConfig | BaseChatModel): source is ChatModelClientConfig {
  return typeof source === "object" && !("getLsParams" in source) && "provider" in source && "model" in source;
}
