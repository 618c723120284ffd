// Values and errors as a timeline keeps them.
import { AIMessage, BaseMessage, ToolMessage } from "@langchain/core/messages";
import { messageOf } from "../errors.js";
import { jsonReady } from "../json-ready.js";
import type { Redactor } from "../secrets/redactor.js";

const ROLES = new Map([
  ["human", "user"],
  ["ai", "assistant"],
]);
const MAX_ERROR_CHARS = 4000;
const MAX_CAUSES = 5;

function plainMessage(message: BaseMessage) {
  const { tool_calls: calls, invalid_tool_calls } = AIMessage.isInstance(message)
    ? message
    : { tool_calls: [], invalid_tool_calls: [] };
  return {
    role: ROLES.get(message.type) ?? message.type,
    content: message.content,
    ...(calls?.length && { tool_calls: calls.map(({ id, name, args }) => ({ id, name, args })) }),
    ...(invalid_tool_calls?.length && { invalid_tool_calls }),
    ...(ToolMessage.isInstance(message) && {
      tool_call_id: message.tool_call_id,
      name: message.name,
      status: message.status,
    }),
  };
}

/** A copy as JSON, made now. Nothing fails for the timeline's sake, so what JSON cannot hold becomes a note. */
export function contentOf(value: unknown): unknown {
  try {
    const text = JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
      const given = this[key];
      if (BaseMessage.isInstance(given)) return plainMessage(given);
      return typeof item === "bigint" || item instanceof Map || item instanceof Set ? jsonReady(item) : item;
    });
    return JSON.parse(text ?? "null");
  } catch (error) {
    return `[Not JSON: ${messageOf(error)}]`;
  }
}

/** An error and the errors behind it, nearest first. */
export function causesOf(error: unknown, depth = MAX_CAUSES): unknown[] {
  const inner =
    error instanceof AggregateError ? error.errors : error instanceof Error && error.cause ? [error.cause] : [];
  return [error, ...(depth > 0 ? inner.flatMap((cause) => causesOf(cause, depth - 1)) : [])];
}

/** What an operator is shown of an error. */
export function errorOf(error: unknown, redactor: Redactor): { message: string; stack?: string } {
  const causes = causesOf(error).slice(0, MAX_CAUSES);
  const shown = (text: string) => redactor.text(text).slice(0, MAX_ERROR_CHARS);
  const stacks = causes.flatMap((cause) => (cause instanceof Error && cause.stack ? shown(cause.stack) : []));
  const message = shown([...new Set(causes.map(messageOf))].join(": "));
  return { message, ...(stacks.length > 0 && { stack: stacks.join("\nCaused by: ") }) };
}
