import type { BaseMessage } from "@langchain/core/messages";

/** As `message.text`, which puts even plain text through every provider's translator each time that it is read. */
export function messageText(message: BaseMessage): string {
  return typeof message.content === "string" ? message.content : message.text;
}
