import { partsOf } from "../../model/messages.js";
import type { ChatBody, ChatMessage, ChatPart } from "../formats/chat-completions.js";
import type { Problem, Rule } from "../formats/wire-format.js";
import { isOneOf } from "./provider.js";

type ChatToolCall = NonNullable<ChatMessage["tool_calls"]>[number];

/** A rule about each message. */
export function eachMessage(check: (message: ChatMessage, index: number) => Problem): Rule<ChatBody> {
  return ({ body }) => body.messages.map(check);
}

/** A rule about each part of each message's content. */
export function eachPart(check: (part: ChatPart, path: string, message: ChatMessage) => Problem): Rule<ChatBody> {
  return eachMessage((message, i) =>
    partsOf(message.content).map((part, j) => check(part, `messages[${i}].content[${j}]`, message)),
  );
}

/** A rule about each tool call in the history. */
export function eachCall(check: (call: ChatToolCall, path: string) => Problem): Rule<ChatBody> {
  return eachMessage(({ tool_calls: calls }, i) =>
    calls?.map((call, j) => check(call, `messages[${i}].tool_calls[${j}]`)),
  );
}

/** The messages with tool calls since the user last spoke. */
export function callsOfThisTurn({ messages }: ChatBody): ChatMessage[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1).filter((m) => m.tool_calls?.length);
}

/** The shapes that every dialect needs. Source: ChatCompletionCreateParams in the openai package. */
export const chatShapes = (toolChoices = "none auto required"): Rule<ChatBody>[] => [
  ({ body: { tools } }) =>
    tools?.map((tool, index) => [
      !tool.function && `Missing required parameter: 'tools[${index}].function'.`,
      tool.type !== "function" && `Missing required parameter: 'tools[${index}].type'.`,
    ]),
  ({ body: { tool_choice: choice } }) =>
    typeof choice === "string"
      ? !isOneOf(choice, toolChoices) && `Invalid value: '${choice}'. Supported values are: ${toolChoices}.`
      : choice &&
        choice.type !== "allowed_tools" &&
        !(choice.type === "function" && choice.function?.name) &&
        "Missing required parameter: 'tool_choice.function'.",
  eachCall((call, path) => [
    call.type !== "function" && `Missing required parameter: '${path}.type'.`,
    typeof call.function.arguments !== "string" && `Invalid type for '${path}.function.arguments': expected a string.`,
  ]),
  eachPart(
    ({ type, image_url: image }, path) =>
      type === "image_url" && !image?.url && `Invalid type for '${path}.image_url': expected an object.`,
  ),
];
