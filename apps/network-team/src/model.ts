import { randomUUID } from "node:crypto";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";

/** Stands in for an LLM: from the request and the tool results so far, it gives the answer or the next tool call. */
export type Rules = (request: string, results: ToolMessage[]) => string | { name: string; args: object };

/** Lets the team be tried with no key. It is not an LLM, but it calls the real tools through the real loops. */
class RulesModel extends BaseChatModel {
  constructor(private readonly rules: Rules) {
    super({});
  }

  _llmType(): string {
    return "rules";
  }

  override bindTools() {
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const turn = messages.slice(messages.findLastIndex(({ type }) => type === "human"));
    const reply = this.rules(turn[0]?.text ?? "", turn.filter(ToolMessage.isInstance));
    const message = new AIMessage(typeof reply === "string" ? reply : { tool_calls: [{ id: randomUUID(), ...reply }] });
    return { generations: [{ text: message.text, message }] };
  }
}

/** A client for the model that `MODEL` names, or for `rules` if it names none. */
export function modelClient(clientName: string, systemInstructions: string, rules: Rules): ChatModelClient {
  const model = ChatModelClientConfig.isConfigured()
    ? { chatModelConfig: ChatModelClientConfig.fromEnv({ clientName }) }
    : { chatModel: new RulesModel(rules) };
  return new ChatModelClient({ ...model, systemInstructions });
}
