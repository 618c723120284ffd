import { AIMessage, type ToolCall } from "@langchain/core/messages";
import { isJsonObject } from "../json.js";

/** A tool call as the model gave it. Any field may be missing, and `args` may be broken JSON text. */
export interface RawToolCall {
  id?: string;
  name?: string;
  args?: unknown;
}

/** A tool call with an id, a name and an object of arguments. */
export type ValidToolCall = ToolCall & { id: string };

/** The model's id for a call, or a new one if that is missing or among `usedIds`. The result is added to `usedIds`. */
export function uniqueCallId(given: string | undefined, usedIds: Set<string>): string {
  const id = given && !usedIds.has(given) ? given : `call_${crypto.randomUUID().replaceAll("-", "")}`;
  usedIds.add(id);
  return id;
}

/** The call with a unique id and a name. Arguments that are not an object are replaced by an empty one. */
export function repairCall({ id, name, args }: RawToolCall, usedIds = new Set<string>()): ValidToolCall {
  return {
    type: "tool_call",
    id: uniqueCallId(id, usedIds),
    name: name || "unknown",
    args: isJsonObject(args) ? args : {},
  };
}

const CALL_BLOCKS = [
  "tool_use",
  "input_json_delta",
  "functionCall",
  "tool_call",
  "tool_call_chunk",
  "invalid_tool_call",
];

/** The message with other calls. Providers' clients keep raw copies of the old ones, which would be sent back too. */
export function withCalls(message: AIMessage, calls: ToolCall[]): AIMessage {
  const { id, name, content, usage_metadata } = message;
  const { tool_calls: _calls, function_call: _call, ...additional_kwargs } = message.additional_kwargs;
  const { output: _output, ...response_metadata } = message.response_metadata;
  return new AIMessage({
    ...{ id, name, usage_metadata, additional_kwargs, response_metadata, tool_calls: calls },
    content: typeof content === "string" ? content : content.filter(({ type }) => !CALL_BLOCKS.includes(type)),
  });
}
