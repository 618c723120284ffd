import { randomUUID } from "node:crypto";
import { BaseChatModel, type BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import { randomNumberGenerator } from "../tool.js";
import { factsAbout } from "./facts.js";
import { readRequest } from "./read-request.js";

const CANNOT_READ = `Sorry, I can only draw random whole numbers, and without an LLM I only follow plain English requests.
Try "Give me three numbers between one and ten" or "Roll two dice".`;
const CANNOT_TRANSLATE = "Sorry, I cannot translate without an LLM, so here is the answer in English.";

/** Stands in for an LLM, so that the agent can be tried with no key. It calls the real tool through the real loop. */
export class RulesModel extends BaseChatModel<BaseChatModelCallOptions & { hasTool?: boolean }> {
  _llmType(): string {
    return "rules";
  }

  override bindTools() {
    return this.withConfig({ hasTool: true });
  }

  async _generate(messages: BaseMessage[], { hasTool }: this["ParsedCallOptions"]): Promise<ChatResult> {
    const last = messages.at(-1);
    // Only the translation client has no tool.
    const message = hasTool ? replyTo(last) : new AIMessage(`${CANNOT_TRANSLATE}\n\n${last?.text}`);
    return { generations: [{ text: message.text, message }] };
  }
}

function replyTo(last: BaseMessage | undefined): AIMessage {
  if (ToolMessage.isInstance(last)) return new AIMessage(present(last));
  const args = readRequest(last?.text ?? "");
  if (!args) return new AIMessage(CANNOT_READ);
  return new AIMessage({ content: "", tool_calls: [{ id: randomUUID(), name: randomNumberGenerator.name, args }] });
}

function present({ status, text }: ToolMessage): string {
  if (status === "error") return `Sorry. ${text.split("failed: ")[1] ?? "Those numbers are too large for me."}`;
  const numbers: number[] = JSON.parse(text);
  const opening = numbers.length === 1 ? "Here is your random number" : "Here are your random numbers";
  const facts = factsAbout(numbers).map((fact) => `- ${fact}`);
  return `${opening}: ${numbers.join(", ")}\n\nDid you know?\n${facts.join("\n")}`;
}
