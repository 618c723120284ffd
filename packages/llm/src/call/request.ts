import { BradkError } from "@bradk/core";
import { repairCall } from "@bradk/core/calls";
import { digest } from "@bradk/core/spi";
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

/** One request to a model, as middleware sees it. */
export interface ModelCallRequest {
  systemPrompt: string | undefined;
  /** The history, then the input. */
  messages: BaseMessage[];
  tools: readonly BindToolsInput[];
  /** `"any"` asks for a tool call, of the models that can be made to give one. */
  toolChoice?: "auto" | "none" | "any";
  /** The JSON Schema of an object. A reply that calls no tool is to be JSON text that fits it. */
  outputSchema?: Record<string, unknown>;
}

/** Makes a model call. */
export type SendRequest = (request: ModelCallRequest) => Promise<AIMessage>;

/** The history and the input, as messages that can be sent. The given ones are never changed. */
export function sendableMessages(systemPrompt: string | undefined, input: ChatInput, history: ChatInput = []) {
  const conversation = [...toMessages(history), ...toMessages(input)];
  const messages = conversation.flatMap((message) => {
    if (!AIMessage.isInstance(message)) return message;
    const reply = withAnsweredCalls(message, conversation);
    // Models sometimes reply with nothing, and Anthropic and Google refuse to be shown that.
    return reply.content.length > 0 || reply.tool_calls?.length ? reply : [];
  });
  if (messages.length > 0 || systemPrompt) return messages;
  throw new BradkError("invalid_input", "There is nothing to send to the model. Give text, or at least one message.");
}

function toMessages(input: ChatInput): BaseMessage[] {
  if (typeof input === "string") return [new HumanMessage(input)];
  try {
    return [input].flat().map(coerceMessageLikeToMessage);
  } catch (cause) {
    throw new BradkError("invalid_input", "The model's input or history is not text or chat messages.", { cause });
  }
}

/** The request's messages, with its system prompt as the first. */
export function allMessages({ systemPrompt, messages }: ModelCallRequest): BaseMessage[] {
  return systemPrompt ? [new SystemMessage(systemPrompt), ...messages] : messages;
}

/** Invalid calls are not sent. One that has a result is repaired instead, since a result needs its call. */
function withAnsweredCalls(message: AIMessage, conversation: BaseMessage[]): AIMessage {
  const answered = (message.invalid_tool_calls ?? []).filter(({ id }) =>
    conversation.some((other) => ToolMessage.isInstance(other) && other.tool_call_id === id),
  );
  if (answered.length === 0) return message;
  const { id, content, additional_kwargs, response_metadata, tool_calls = [] } = message;
  const restored = answered.map((call) => repairCall(call));
  return new AIMessage({ id, content, additional_kwargs, response_metadata, tool_calls: [...tool_calls, ...restored] });
}

/** A tool's name, whichever form it is in. */
export function toolName(tool: BindToolsInput): unknown {
  return Reflect.get(Reflect.get(tool, "function") ?? tool, "name");
}

/** The name a call is recorded under. It is part of the stored format: a change repeats the calls of paused tasks. */
export function callName(request: ModelCallRequest): { kind: string; name: string; gist: string } {
  const { tools, toolChoice, outputSchema } = request;
  // Message ids are left out: they are often made afresh when a node runs again.
  const said = allMessages(request).map((message) => [
    message.type,
    message.content,
    AIMessage.isInstance(message) ? message.tool_calls?.map(({ name, args }) => [name, args]) : undefined,
  ]);
  const hash = digest(said, tools.map(toolName), toolChoice ?? "auto", ...(outputSchema ? [outputSchema] : []));
  const kind = toolChoice === "any" ? "structured model" : "model";
  return { kind, name: `model:${hash.slice(0, 16)}`, gist: request.messages.at(-1)?.text ?? "" };
}
