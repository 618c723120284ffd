// What the loop tells the model. A provider may have signed all that came before, so a hint is only ever added at the
// end, and stays there for the rest of the conversation.
import { hintMessage, withNote } from "@bradk/core/calls";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";

/** The words of each hint. */
export const HINTS = {
  limit:
    "You have used all your tool calls for this message. Answer now, in text, with what you have, and say what is missing.",
  typedLimit: "You have used all your tool calls for this message. Give your answer now, with what you have.",
  // With the schema, in case a gateway has dropped it from the request.
  misfit: (problem: string, schema: object | undefined) =>
    `Your answer does not fit (${problem}). Give the whole answer again, to this schema:\n${JSON.stringify(schema)}`,
  empty: "Your last reply had no text. Write your answer to the user.",
  cutOff: "Your last reply was too long, and was thrown away. Be brief, and do not repeat yourself.",
  repeated: "You keep making the same tool call and getting the same result. Try something else, or answer.",
};

/** Where a message has a note for the model. */
export const NOTE = "bradk_note";

/** Replaces an unusable reply in the history. Some chat templates want the roles to alternate. */
export function afterUnusableReply(hint: string): BaseMessage[] {
  return [new AIMessage("(No reply.)"), hintMessage(hint)];
}

/**
 * A result that carries a hint, since some chat templates refuse a user's message after a tool's. Its content stays as
 * the tool gave it.
 */
export function withHint(result: ToolMessage, hint: string): ToolMessage {
  const { content, name, tool_call_id, status, artifact } = result;
  return new ToolMessage({ content, name, tool_call_id, status, artifact, additional_kwargs: { [NOTE]: hint } });
}

/** The message as the model is to see it. */
export function withHintShown(message: BaseMessage): BaseMessage {
  const hint = message.additional_kwargs[NOTE];
  return typeof hint === "string" ? withNote(message, `[${hint}]`) : message;
}
