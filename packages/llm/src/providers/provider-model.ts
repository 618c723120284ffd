import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { BaseLanguageModelInput } from "@langchain/core/language_models/base";
import {
  BaseChatModel,
  type BaseChatModelCallOptions,
  type BindToolsInput,
  type LangSmithParams,
} from "@langchain/core/language_models/chat_models";
import type { AIMessage, AIMessageChunk, BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { Runnable } from "@langchain/core/runnables";
import { checkedReply } from "../call/reply.js";
import { ReplyCollector } from "../call/reply-collector.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import { PROVIDER_CLIENTS, type ProviderClient } from "./provider-clients.js";

/** The options of one call. */
export interface ProviderCallOptions extends BaseChatModelCallOptions {
  tools?: BindToolsInput[];
  /** Asks for a stream, and gets the text of each chunk, which may be empty. */
  onChunk?: (text: string) => void;
}

/**
 * A configured provider as a LangChain model, so that callbacks see each call once, with its checked reply.
 * It reads the provider's chunks itself because LangChain's `stream()` builds a new merged message for every token.
 */
export class ProviderModel extends BaseChatModel<ProviderCallOptions> {
  readonly #config: ChatModelClientConfig;
  readonly #client: ProviderClient;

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

  override bindTools(
    tools: BindToolsInput[],
    options?: Partial<ProviderCallOptions>,
  ): Runnable<BaseLanguageModelInput, AIMessageChunk, ProviderCallOptions> {
    return this.withConfig({ ...options, tools });
  }

  async _generate(
    messages: BaseMessage[],
    options: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    try {
      const message = await this.#reply(messages, options, runManager);
      return { generations: [{ text: typeof message.content === "string" ? message.content : message.text, message }] };
    } catch (error) {
      throw withoutKey(error, this.#config.apiKey);
    }
  }

  async #reply(
    messages: BaseMessage[],
    { onChunk, ...options }: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): Promise<AIMessage> {
    const model = this.#client(options.signal);
    // ChatOllama streams either way, and its own merge loses broken tool calls.
    if (!onChunk && this.#config.provider !== "ollama") {
      const [generation] = (await model._generate(messages, options, runManager)).generations;
      return checkedReply(generation?.message, generation?.generationInfo);
    }
    const collector = new ReplyCollector();
    for await (const chunk of model._streamResponseChunks(messages, options, runManager)) {
      const text = collector.add(chunk.message, chunk.generationInfo);
      onChunk?.(text);
    }
    return collector.finish();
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
