import { importOptional } from "@bradk/core/internal";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import { MAX_TIMER_MS } from "../config/call-limits.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { ModelProvider } from "../config/provider-names.js";
import { mendGoogleClient } from "./google-client.js";
import { langChainClient } from "./langchain-client.js";
import type { ProviderModel } from "./provider-model.js";

/**
 * Makes one call. Aborting its signal closes that call's socket and no other. `watcher` is to be told of each token.
 */
export type ProviderClient = (
  messages: BaseMessage[],
  options: ProviderModel["ParsedCallOptions"],
  watcher?: CallbackManagerForLLMRun,
) => Promise<AIMessage>;

/** Each provider's loader. The imports are literal so that bundlers can follow them. */
export const PROVIDER_CLIENTS: Record<ModelProvider, (config: ChatModelClientConfig) => Promise<ProviderClient>> = {
  async openai(config) {
    if (config.baseUrl) return chatCompletions(config, config.baseUrl);
    // At OpenAI itself some models have only the Responses API, which ChatOpenAI picks when it must.
    const { ChatOpenAI } = await importOptional("@langchain/openai", () => import("@langchain/openai"));
    const { reasoningEffort: effort, serviceTier } = config;
    // The provider checks these values, and knows newer ones than its package's types do.
    const tuning: object = { reasoning: effort ? { effort } : undefined, service_tier: serviceTier };
    return shared(new ChatOpenAI({ ...common(config), timeout: MAX_TIMER_MS, ...tuning }));
  },

  nvidia: (config) => chatCompletions(config, config.baseUrl ?? "https://integrate.api.nvidia.com/v1"),

  async deepseek(config) {
    const { ChatDeepSeek } = await importOptional("@langchain/deepseek", () => import("@langchain/deepseek"));
    return shared(new ChatDeepSeek(completionsFields(config, config.baseUrl)));
  },

  async anthropic(config) {
    const { ChatAnthropic } = await importOptional("@langchain/anthropic", () => import("@langchain/anthropic"));
    const { reasoningEffort: effort, serviceTier } = config;
    return shared(
      new ChatAnthropic({
        ...common(config),
        anthropicApiUrl: config.baseUrl?.replace(/\/v1$/, ""),
        // Without a time-out of its own, the SDK refuses unstreamed calls that allow a long answer.
        clientOptions: { timeout: MAX_TIMER_MS },
        invocationKwargs: {
          ...(effort && { output_config: { effort } }),
          ...(serviceTier && { service_tier: serviceTier }),
        },
      }),
    );
  },

  async ollama({ model, baseUrl, apiKey }) {
    const { ChatOllama } = await importOptional("@langchain/ollama", () => import("@langchain/ollama"));
    // ChatOllama notices an abort only between chunks, and then aborts all of its calls. So each call gets its own.
    const modelFor = (signal?: AbortSignal) =>
      new ChatOllama({
        model,
        baseUrl: baseUrl?.replace(/\/(v1|api)$/, ""),
        headers: apiKey ? { authorization: `Bearer ${apiKey}` } : undefined,
        async fetch(url: string | URL | Request, init?: RequestInit) {
          const response = await fetch(url, { ...init, signal });
          if (response.ok) return response;
          // Ollama's own error drops the headers, and Retry-After with them.
          const { status, headers } = response;
          throw Object.assign(new Error(`${status} ${await response.text()}`), { status, headers });
        },
      });
    // ChatOllama streams either way, and its own merge loses broken tool calls.
    return langChainClient(modelFor, { alwaysStreams: true });
  },

  async google(config) {
    const google = await importOptional("@langchain/google-genai", () => import("@langchain/google-genai"));
    const baseUrl = config.baseUrl?.replace(/\/v1(beta)?$/, "");
    return langChainClient((signal) => {
      const model = new google.ChatGoogleGenerativeAI({ ...common(config), baseUrl });
      mendGoogleClient(Reflect.get(model, "client"), signal);
      return model;
    });
  },
};

function shared(model: BaseChatModel): ProviderClient {
  return langChainClient(() => model);
}

// The clients insist on a key, and given none they would look for one in process.env.
function common({ model, apiKey = "not-needed" }: ChatModelClientConfig) {
  return { model, apiKey, maxRetries: 0 };
}

function completionsFields(config: ChatModelClientConfig, baseURL: string | undefined) {
  return {
    ...common(config),
    timeout: MAX_TIMER_MS,
    configuration: baseURL ? { baseURL } : {},
    modelKwargs: { reasoning_effort: config.reasoningEffort, service_tier: config.serviceTier },
  };
}

async function chatCompletions(config: ChatModelClientConfig, baseUrl: string): Promise<ProviderClient> {
  const openai = await importOptional("@langchain/openai", () => import("@langchain/openai"));
  const { chatCompletionsClient } = await import("./chat-completions/chat-completions.js");
  const fields = completionsFields(config, baseUrl);
  const model = new openai.ChatOpenAICompletions(fields);
  return chatCompletionsClient(openai, model, { apiKey: fields.apiKey, baseURL: baseUrl });
}
