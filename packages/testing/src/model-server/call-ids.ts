import type { ModelMessage } from "../model/script.js";

/** For formats without call ids: numbers the calls, and gives each result to the oldest call that has none. */
export function assignCallIds(messages: ModelMessage[]): ModelMessage[] {
  const open: string[] = [];
  let count = 0;
  for (const message of messages) {
    if (message.role === "tool") message.toolCallId = open.shift();
    for (const call of message.toolCalls ?? []) {
      call.id = `call_${++count}`;
      open.push(call.id);
    }
  }
  return messages;
}
