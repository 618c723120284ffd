import { BradkError } from "@bradk/core";
import { messageText, opensTurn } from "@bradk/core/calls";
import { isTextType } from "@bradk/core/spi";
import { AIMessage, type BaseMessage, ChatMessage, ToolMessage } from "@langchain/core/messages";
import { type ContentPart, describePart, partsOf } from "../call/content.js";
import { type CallPiece, hasLayout, plainLayout, restoreLayout } from "../call/reply-layout.js";
import type { ToolResult, Turn, WireFormat, WireRequest } from "./formats/wire-format.js";

/** The model that a conversation is written for. */
interface Recipient extends Pick<WireRequest, "config" | "adjustments"> {
  format: WireFormat;
  /** Marks the replies of this model at this address. */
  origin: string;
}

/**
 * The messages as turns. A new file that the model cannot take is refused by name. One from an earlier turn or from a
 * tool is named in its place, so that it does not fail every later call.
 */
export function toTurns(messages: BaseMessage[], to: Recipient): Turn[] {
  const lastTurn = messages.findLastIndex(opensTurn);
  const lastAnswer = messages.findLastIndex(({ type }, index) => type === "ai" && index < lastTurn);
  const turns: Turn[] = [];
  const results: ToolResult[] = [];
  let calls: CallPiece[] = [];
  messages.forEach((message, index) => {
    const role = ChatMessage.isInstance(message) ? message.role : message.type;
    if (ToolMessage.isInstance(message)) {
      const { tool_call_id: id, name, status } = message;
      const call = calls.find((call) => call.id === id) ?? { type: "call", id, name };
      const result = { call, parts: sendableParts(message, "tool", false, to), isError: status === "error" };
      results.push(result);
      if (messages[index + 1]?.type === "tool") return;
      results.sort((a, b) => calls.indexOf(a.call) - calls.indexOf(b.call));
      turns.push({ role: "tool", results: results.splice(0) });
    } else if (role === "ai" || role === "assistant") {
      const turn = assistantTurn(AIMessage.isInstance(message) ? message : new AIMessage(message.text), to);
      calls = turn.pieces.filter((piece) => piece.type === "call");
      turns.push(turn);
    } else if (role === "system" || role === "developer") {
      turns.push({ role: "system", text: messageText(message), parts: partsOf(message) });
    } else {
      turns.push({ role: "user", name: message.name, parts: sendableParts(message, "user", index > lastAnswer, to) });
    }
  });
  return turns;
}

function assistantTurn(message: AIMessage, { format, config, adjustments, origin }: Recipient) {
  const own = hasLayout(message) ? restoreLayout(origin, message) : format.langChainLayout?.(message, config);
  if (!own || adjustments.forgetReasoning) return { role: "assistant" as const, ...plainLayout(message) };
  const { reasoning_content: reasoning } = message.additional_kwargs;
  return { role: "assistant" as const, ...own, reasoning: typeof reasoning === "string" ? reasoning : undefined };
}

function sendableParts(message: BaseMessage, place: "user" | "tool", isNew: boolean, to: Recipient): ContentPart[] {
  const { format, config, adjustments } = to;
  const isTaken = (part: Exclude<ContentPart, { type: "text" }>) => {
    if (adjustments.files === "none" || (adjustments.files === "new" && !isNew)) return false;
    if (part.type === "file") return format.takes(part, place, config);
    return place === "user" ? format.name !== "ollama" : format.name === "anthropic";
  };
  return partsOf(message).map((part) => {
    if (part.type === "text" || isTaken(part)) return part;
    const name = describePart(part);
    if (!isNew) return { type: "text", text: `[${name}, not shown]` };
    const isUndecodable = part.type === "file" && part.data !== undefined && isTextType(part.mediaType);
    const problem = isUndecodable
      ? `The file ${name} is not text in the charset that it names, or else in UTF-8. Save it as UTF-8, or name its charset.`
      : `The model ${config.model} cannot take the file ${name}. Leave it out, or send it in another format.`;
    throw new BradkError("unsupported", problem, { cause: adjustments.fileRefusal });
  });
}
