import { observedModelCall } from "@bradk/core/internal";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import {
  BaseChatModel,
  type BaseChatModelCallOptions,
  type BindToolsInput,
  type LangSmithParams,
} from "@langchain/core/language_models/chat_models";
import type { Serialized } from "@langchain/core/load/serializable";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import { PROVIDER_CLIENTS, type ProviderClient } from "./provider-clients.js";

/** The options of one call. */
export interface ProviderCallOptions extends BaseChatModelCallOptions {
  tools?: BindToolsInput[];
  /** Asks for a stream, and gets the text of each chunk, which may be empty. */
  onChunk?: (text: string) => void;
}

/** A configured provider as a LangChain model, so that callbacks see each call once, with its checked reply. */
export class ProviderModel extends BaseChatModel<ProviderCallOptions> {
  readonly #config: ChatModelClientConfig;
  readonly #client: ProviderClient;
  #serialized: Serialized | undefined;

  /** Loads the provider's package. */
  static async load(config: ChatModelClientConfig): Promise<ProviderModel> {
    return new ProviderModel(config, await PROVIDER_CLIENTS[config.provider](config));
  }

  private constructor(config: ChatModelClientConfig, client: ProviderClient) {
    super({});
    this.#config = config;
    this.#client = client;
  }

  _llmType(): string {
    // The base constructor calls this before the fields exist.
    return #config in this ? this.#config.provider : "bradk";
  }

  override getLsParams(): LangSmithParams {
    return { ls_model_type: "chat", ls_provider: this.#config.provider, ls_model_name: this.#config.model };
  }

  override invocationParams(): { model: string } {
    return { model: this.#config.model };
  }

  /** LangChain asks for this at every call, and works it out afresh from the constructor's fields. */
  override toJSON(): Serialized {
    this.#serialized ??= super.toJSON();
    return this.#serialized;
  }

  /** As `invoke`, and cheaper in a run that nobody else watches. */
  send(input: BaseMessage[], options: ProviderCallOptions): Promise<BaseMessage> {
    const { runName: _runName, maxRetries: _maxRetries, ...callOptions } = options;
    const { model: name, provider } = this.#config;
    return (
      observedModelCall({ name, provider, input }, () => this.#call(input, callOptions)) ?? this.invoke(input, options)
    );
  }

  async _generate(
    messages: BaseMessage[],
    options: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    // Telling LangChain of a token costs more than reading it, so it is told only when a handler listens.
    const watched = runManager?.handlers.some((handler) => handler.handleLLMNewToken);
    const message = await this.#call(messages, options, watched ? runManager : undefined);
    return { generations: [{ text: typeof message.content === "string" ? message.content : message.text, message }] };
  }

  #call(...args: Parameters<ProviderClient>): Promise<AIMessage> {
    return this.#client(...args).catch((error) => Promise.reject(withoutKey(error, this.#config.apiKey)));
  }
}

/** Some servers quote the key they refuse, and errors are logged. */
function withoutKey(error: unknown, key: string | undefined): unknown {
  if (!key || !(error instanceof Error) || !error.message.includes(key)) return error;
  const kept = ["name", "status", "code", "headers", "errorDetails"].map((name) => [name, Reflect.get(error, name)]);
  // Short keys are stand-ins for local servers, and replacing them would garble the message.
  return key.length < 8
    ? error
    : Object.assign(new Error(error.message.replaceAll(key, "[key]")), Object.fromEntries(kept));
}
