import { BradkError } from "@bradk/core";
import { ambientConfig, modelKind, OBSERVED_TAG } from "@bradk/core/calls";
import type { BaseLanguageModelInput } from "@langchain/core/language_models/base";
import type { BaseChatModel, BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { Runnable } from "@langchain/core/runnables";
import type { AttemptListener, Model } from "../call/model.js";
import { withoutLayout } from "../call/reply-layout.js";
import { allMessages, type ModelCallRequest } from "../call/request.js";
import { checkedReply, collectReply } from "./reply-collector.js";

type BoundModel = Runnable<BaseLanguageModelInput, BaseMessage, BaseChatModelCallOptions>;
type ToolUse = Pick<ModelCallRequest, "tools" | "toolChoice">;

/** Models that can always be made to call a tool. Anthropic's and DeepSeek's refuse that while they reason. */
const CAN_FORCE_TOOLS = ["openai", "google", "googlegenerativeai", "scripted"];

/** A user's own LangChain chat model. The ambient config supplies its callbacks. */
export class LangChainModel implements Model {
  readonly name: string;
  readonly provider: string | undefined;
  readonly #model: BaseChatModel;

  constructor(model: BaseChatModel) {
    if (typeof model?.getLsParams !== "function") {
      const fix = "Give the model itself, not its name or what bindTools() or withConfig() made of it.";
      throw new BradkError("model_config", `chatModel is not a LangChain chat model. ${fix}`);
    }
    this.#model = model;
    const { ls_model_name, ls_provider } = model.getLsParams({});
    this.name = ls_model_name ?? model.getName();
    this.provider = ls_provider;
  }

  async send(request: ModelCallRequest, listener: AttemptListener): Promise<AIMessage> {
    const model = this.#model;
    const bound = this.#bind(toolUseFor(modelKind(model), request));
    const messages = allMessages(request).map(withoutLayout);
    const { tags = [] } = ambientConfig() ?? {};
    const options = { signal: listener.signal, maxRetries: 0, tags: [...tags, OBSERVED_TAG] };
    // A LangChain stream skips the model's cache, and with `streamUsage: false` it reports no usage.
    if (!listener.onText && (model.cache || Reflect.get(model, "streamUsage") === false)) {
      return checkedReply(await bound.invoke(messages, options));
    }
    return collectReply(await bound.stream(messages, options), listener);
  }

  #bind({ tools, toolChoice }: ToolUse): BoundModel {
    if (tools.length === 0) return this.#model;
    if (!this.#model.bindTools) {
      const message = `The chat model ${this.#model.getName()} cannot call tools. Use one that has bindTools().`;
      throw new BradkError("model_config", message);
    }
    return this.#model.bindTools([...tools], toolChoice && { tool_choice: toolChoice });
  }
}

/** The tools and the choice, in a form that this kind of model accepts. "auto" is every provider's default. */
function toolUseFor(kind: string, { messages, tools, toolChoice }: ModelCallRequest): ToolUse {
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
