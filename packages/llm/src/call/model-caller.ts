import { BradkError } from "@bradk/core";
import type { BaseLanguageModelInput } from "@langchain/core/language_models/base";
import type { BaseChatModel, BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { Runnable } from "@langchain/core/runnables";
import { ProviderModel } from "../providers/provider-model.js";
import { sendable } from "./content.js";
import { checkedReply } from "./reply.js";
import { ReplyCollector } from "./reply-collector.js";
import type { ChatRequest } from "./request.js";

type BoundModel = Runnable<BaseLanguageModelInput, BaseMessage, BaseChatModelCallOptions>;
type ToolUse = Omit<ChatRequest, "messages">;

const KEPT_BINDINGS = 8;
/** Models that can always be made to call a tool. Anthropic's and DeepSeek's refuse that while they reason. */
const CAN_FORCE_TOOLS = ["openai", "google", "googlegenerativeai", "scripted"];

/** Makes single attempts on one LangChain model. The ambient config supplies the callbacks. */
export class ModelCaller {
  readonly #bindings: (ToolUse & { bound: BoundModel })[] = [];

  constructor(
    private readonly model: BaseChatModel,
    private readonly runName?: string,
  ) {}

  /** Sends the request. With `onChunk`, the reply is streamed. */
  async call(request: ChatRequest, signal: AbortSignal, onChunk?: (text: string) => void): Promise<AIMessage> {
    const { model, runName } = this;
    const toolUse = toolUseFor(model._llmType(), request);
    const options = { signal, runName, maxRetries: 0 };
    if (model instanceof ProviderModel) {
      const { tools, toolChoice } = toolUse;
      const offered = tools.length > 0 && { tools: [...tools], tool_choice: toolChoice };
      const reply = await model.send(sendable(model._llmType(), request.messages), {
        ...options,
        ...offered,
        onChunk,
      });
      return AIMessage.isInstance(reply) ? reply : checkedReply(reply);
    }
    const bound = this.#bind(toolUse);
    // With `streaming: true`, ChatOpenAI's invoke() fetches a tokenizer from the internet. Its stream() does not.
    if (!onChunk && Reflect.get(model, "streaming") !== true) {
      return checkedReply(await bound.invoke(request.messages, options));
    }
    const collector = new ReplyCollector();
    for await (const chunk of await bound.stream(request.messages, options)) {
      const text = collector.add(chunk);
      onChunk?.(text);
    }
    return collector.finish();
  }

  #bind({ tools, toolChoice }: ToolUse): BoundModel {
    if (tools.length === 0) return this.model;
    const known = this.#bindings.find(
      (binding) =>
        binding.toolChoice === toolChoice &&
        binding.tools.length === tools.length &&
        binding.tools.every((tool, index) => tool === tools[index]),
    );
    if (known) return known.bound;
    if (!this.model.bindTools) {
      const message = `The chat model ${this.model.getName()} cannot call tools. Use one that has bindTools().`;
      throw new BradkError("model_config", message);
    }
    const bound = this.model.bindTools([...tools], toolChoice && { tool_choice: toolChoice });
    if (this.#bindings.unshift({ tools: [...tools], toolChoice, bound }) > KEPT_BINDINGS) this.#bindings.pop();
    return bound;
  }
}

/** The tools and the choice, in a form that this kind of model accepts. "auto" is every provider's default. */
function toolUseFor(kind: string, { messages, tools, toolChoice }: ChatRequest): ToolUse {
  // Ollama has no tool choice.
  if (kind === "ollama") return { tools: toolChoice === "none" ? [] : tools };
  if (kind === "anthropic" && tools.length === 0) {
    // Anthropic wants tools declared whenever the history holds calls.
    const calls = messages.flatMap((message) => (AIMessage.isInstance(message) ? (message.tool_calls ?? []) : []));
    const names = [...new Set(calls.map((call) => call.name))];
    return { tools: names.map((name) => ({ name, input_schema: { type: "object" } })), toolChoice: "none" };
  }
  const send = toolChoice === "none" || (toolChoice === "any" && CAN_FORCE_TOOLS.includes(kind));
  return { tools, toolChoice: send ? toolChoice : undefined };
}
