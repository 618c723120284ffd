import { BaseChatModel, type BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { randomNumberGenerator } from "../tool.js";
import { readRequest } from "./read-request.js";

const CANNOT_READ = `Sorry, I can only draw random whole numbers, and I did not understand that. Without an LLM I follow
only a few plain requests. Try "Give me three numbers between one and ten" or "Roll two dice".`;
const CANNOT_TRANSLATE = "Sorry, I cannot translate without an LLM, so here is the answer in English.";

/** Stands in for an LLM, so that the agent can be tried with no key. It calls the real tool through the real loop. */
export class RulesModel extends BaseChatModel<BaseChatModelCallOptions & { hasTool?: boolean }> {
  _llmType(): string {
    return "rules";
  }

  override bindTools() {
    return this.withConfig({ hasTool: true });
  }

  async _generate(messages: BaseMessage[], { hasTool }: this["ParsedCallOptions"]) {
    const last = messages.at(-1);
    // Only the translation client has no tool.
    const message = hasTool ? replyTo(last) : new AIMessage(`${CANNOT_TRANSLATE}\n\n${last?.text}`);
    return { generations: [{ text: message.text, message }] };
  }
}

function replyTo(last: BaseMessage | undefined): AIMessage {
  if (ToolMessage.isInstance(last)) return new AIMessage(present(last));
  const args = readRequest(last?.text ?? "");
  const call = args && { id: crypto.randomUUID(), name: randomNumberGenerator.name, args };
  return new AIMessage(call ? { content: "", tool_calls: [call] } : CANNOT_READ);
}

function present({ status, text }: ToolMessage): string {
  if (status === "error") return `Sorry. ${text.split("failed: ")[1] ?? "Those numbers are too large for me."}`;
  const numbers: number[] = JSON.parse(text);
  const opening = numbers.length === 1 ? "Here is your random number" : "Here are your random numbers";
  return `${opening}: ${numbers.join(", ")}\n\nDid you know? ${numbers[0]} is ${numbers[0]?.toString(2)} in binary.`;
}
