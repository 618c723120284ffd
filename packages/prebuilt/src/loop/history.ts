import { BradkError, currentRun } from "@bradk/core";
import { opensTurn, unfinishedMessages, type ValidToolCall } from "@bradk/core/calls";
import {
  AIMessage,
  type BaseMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { repairCalls } from "./tool-calls.js";
import { errorResult } from "./tool-result.js";

/** Earlier messages in a form that every provider accepts. */
export interface History {
  /** Most providers take these only at the start, so they are sent as part of the instructions. */
  system: BaseMessage[];
  /** Whole turns, each opened by the user, with every call followed by its result. */
  messages: BaseMessage[];
  callIds: Set<string>;
}

const NO_RESULT = "This call has no result. It may or may not have run.";

/** Whether a message has nothing in it but white space. */
export function isBlank({ content }: BaseMessage): boolean {
  if (typeof content === "string") return content.trim() === "";
  return content.every((block) => block.type === "text" && String(block.text).trim() === "");
}

function toMessage(stored: BaseMessageLike, index: number): BaseMessage {
  try {
    return coerceMessageLikeToMessage(stored);
  } catch (cause) {
    throw new BradkError("invalid_state", `Entry ${index} of the history is not a chat message.`, { cause });
  }
}

/** Answers calls that have no result. Drops results with no call, blank messages, and replies that come first. */
export function repairHistory(stored: readonly BaseMessageLike[]): History {
  const history: History = { system: [], messages: [], callIds: new Set() };
  // The last reply's calls, by the id that their results still carry.
  let open: { oldId: string | undefined; call: ValidToolCall; at: number }[] = [];
  for (const message of stored.map(toMessage)) {
    const { messages } = history;
    if (message.type === "system") history.system.push(message);
    else if (ToolMessage.isInstance(message)) {
      const found = open.find(({ oldId = "" }) => oldId === message.tool_call_id);
      if (!found) continue;
      open = open.filter((other) => other !== found);
      const { id, name } = found.call;
      const { content, status, artifact } = message;
      messages[found.at] =
        id === message.tool_call_id ? message : new ToolMessage({ content, status, artifact, name, tool_call_id: id });
    } else if (AIMessage.isInstance(message)) {
      const { message: reply, calls } = repairCalls(message, history.callIds);
      if (messages.length === 0 || (calls.length === 0 && isBlank(reply))) continue;
      messages.push(reply);
      open = calls.map(({ call, original }, index) => ({ oldId: original.id, call, at: messages.length + index }));
      messages.push(...calls.map(({ call }) => errorResult(call, NO_RESULT)));
    } else if (!isBlank(message)) messages.push(message);
  }
  return history;
}

/** The history, and then what ran in the turns since that ended without an answer. */
export function withUnfinishedTurns(history: readonly BaseMessageLike[]): BaseMessageLike[] {
  const known = new Set(history.map((message) => Object(message).id));
  return [...history, ...unfinishedMessages(currentRun()?.unfinishedTurns ?? []).filter(({ id }) => !known.has(id))];
}

/** The newest whole turns that fit in `max` messages. */
export function newestTurns(messages: readonly BaseMessage[], max: number): BaseMessage[] {
  if (messages.length <= max) return [...messages];
  const start = messages.findIndex((message, index) => messages.length - index <= max && opensTurn(message));
  return start < 0 ? [] : messages.slice(start);
}
