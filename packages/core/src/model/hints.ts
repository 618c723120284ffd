import { type BaseMessage, HumanMessage, type MessageContent, ToolMessage } from "@langchain/core/messages";

const HINT = "bradk_hint";

/** Tells a model why its last reply was no use. It has the user's role, but belongs to the current turn. */
export function hintMessage(hint: string): BaseMessage {
  return new HumanMessage({ content: hint, additional_kwargs: { [HINT]: true } });
}

/** Whether a message is the user's own, and so starts a turn. */
export function opensTurn(message: BaseMessage): boolean {
  return message.type === "human" && !message.additional_kwargs[HINT];
}

/** A copy of a user's message or a tool's result, with other content. */
export function withContent(message: BaseMessage, content: MessageContent): BaseMessage {
  const { name, additional_kwargs, response_metadata } = message;
  if (!ToolMessage.isInstance(message))
    return new HumanMessage({ name, additional_kwargs, response_metadata, content });
  const { tool_call_id, status, artifact } = message;
  return new ToolMessage({ name, tool_call_id, status, artifact, content });
}

/** A copy of a user's message or a tool's result, with a note after its content, or before it. */
export function withNote(message: BaseMessage, note: string, place: "before" | "after" = "after"): BaseMessage {
  const { content } = message;
  const ordered = <Item>(own: Item[], added: Item) => (place === "after" ? [...own, added] : [added, ...own]);
  if (typeof content === "string") return withContent(message, ordered([content], note).join("\n\n"));
  return withContent(message, ordered(content, { type: "text", text: note }));
}
