import { createHash } from "node:crypto";
import { BradkError } from "@bradk/core";
import type { BindToolsInput } from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  type BaseMessage,
  coerceMessageLikeToMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";

/** What to say to the model: text, a message, or several messages such as tool results. */
export type ChatInput = string | BaseMessage | readonly BaseMessage[];

/** One request to a model. */
export interface ChatRequest {
  messages: BaseMessage[];
  tools: readonly BindToolsInput[];
  toolChoice?: "auto" | "none" | "any";
}

/** The input as messages. */
export function toMessages(input: ChatInput): BaseMessage[] {
  if (typeof input === "string") return [new HumanMessage(input)];
  try {
    return [input].flat().map(coerceMessageLikeToMessage);
  } catch (cause) {
    throw new BradkError("invalid_input", "The model's input or history is not text or chat messages.", { cause });
  }
}

/** The messages to send. The given ones are never changed. */
export function buildMessages(instructions: string | undefined, conversation: BaseMessage[]): BaseMessage[] {
  const messages: BaseMessage[] = instructions ? [new SystemMessage(instructions)] : [];
  for (const original of conversation) {
    const message = AIMessage.isInstance(original) ? withAnsweredCalls(original, conversation) : original;
    // Models sometimes reply with nothing, and Anthropic and Google refuse to be shown that.
    if (AIMessage.isInstance(message) && message.content.length === 0 && !message.tool_calls?.length) continue;
    messages.push(message);
  }
  return messages;
}

/** The request with a note added to its instructions. Many chat templates take a system message only at the start. */
export function withNote(request: ChatRequest, note: string): ChatRequest {
  const [first, ...rest] = request.messages;
  const messages =
    first?.type === "system"
      ? [new SystemMessage(`${first.text}\n\n${note}`), ...rest]
      : [new SystemMessage(note), ...request.messages];
  return { ...request, messages };
}

/** Providers' clients leave invalid calls out, which would make orphans of the error results that answer them. */
function withAnsweredCalls(message: AIMessage, conversation: BaseMessage[]): AIMessage {
  const answered = (message.invalid_tool_calls ?? []).filter(({ id }) =>
    conversation.some((other) => ToolMessage.isInstance(other) && other.tool_call_id === id),
  );
  if (answered.length === 0) return message;
  const { id, content, additional_kwargs, response_metadata, tool_calls = [] } = message;
  const restored = answered.map((call) => ({ id: call.id, name: call.name || "unknown", args: {} }));
  return new AIMessage({ id, content, additional_kwargs, response_metadata, tool_calls: [...tool_calls, ...restored] });
}

/** The name a call is recorded under. It is part of the stored format: a change repeats the calls of paused tasks. */
export function stepName({ messages, tools, toolChoice }: ChatRequest): string {
  // Message ids are left out: they are often made afresh when a node runs again.
  const said = messages.map((message) => [
    message.type,
    message.content,
    AIMessage.isInstance(message) ? message.tool_calls?.map(({ name, args }) => [name, args]) : undefined,
  ]);
  const toolNames = tools.map((tool) => Reflect.get(Reflect.get(tool, "function") ?? tool, "name"));
  const hash = createHash("sha256").update(JSON.stringify([said, toolNames, toolChoice ?? "auto"]));
  return `model:${hash.digest("hex").slice(0, 16)}`;
}
