import type { ModelMessage } from "../../model/script.js";

/** For formats whose ids are optional: numbers calls without one, and gives such a result to the oldest open call. */
export function assignCallIds(messages: ModelMessage[]): ModelMessage[] {
  const open: string[] = [];
  let count = 0;
  for (const message of messages) {
    if (message.role === "tool") {
      const named = open.indexOf(message.toolCallId ?? "");
      message.toolCallId = open.splice(Math.max(named, 0), 1)[0] ?? message.toolCallId;
    }
    for (const call of message.toolCalls ?? []) {
      call.id ||= `call_${++count}`;
      open.push(call.id);
    }
  }
  return messages;
}
