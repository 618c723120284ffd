// How a graph with a `messages` channel is given a message, and how its answer is read.
import {
  AIMessage,
  type BaseMessageLike,
  type ContentBlock,
  coerceMessageLikeToMessage,
  HumanMessage,
} from "@langchain/core/messages";
import { BradkError } from "../errors.js";
import { jsonReady } from "../json-ready.js";
import { finishReason, incompleteReply } from "../model/reply-ending.js";
import { type AgentInput, type Part, queryOf } from "../parts.js";
import type { Values } from "../run/program.js";
import type { AgentTaskResult } from "../state/task-result.js";

/** A part as a LangChain content block. A URL stays text, because some providers' clients would fetch it. */
function blockOf(part: Part): ContentBlock.Standard {
  if (part.kind !== "file")
    return { type: "text", text: part.kind === "text" ? part.text : JSON.stringify(jsonReady(part.data)) };
  if (part.bytes === undefined) return { type: "text", text: `[File ${part.filename ?? ""} at ${part.url}]` };
  const mimeType = part.mediaType ?? "application/octet-stream";
  const type = (["image", "audio", "video"] as const).find((kind) => mimeType.startsWith(`${kind}/`)) ?? "file";
  return { type, data: part.bytes, mimeType, metadata: { filename: part.filename ?? "file" } };
}

/** A caller's message as a LangChain message, with its data and files. */
export function toHumanMessage(input: AgentInput): HumanMessage {
  if (input.parts.every((part) => part.kind === "text")) return new HumanMessage(queryOf(input));
  return new HumanMessage({ contentBlocks: input.parts.map(blockOf) });
}

/** A system message, such as a summary that a last node adds, is for the model and never for the caller. */
function lastMessageOf({ messages }: Values) {
  const all: BaseMessageLike[] = Array.isArray(messages) ? messages : [];
  const last = all.findLast((message) => coerceMessageLikeToMessage(message).type !== "system");
  return last === undefined ? undefined : coerceMessageLikeToMessage(last);
}

function checkAnswer(reply: AIMessage): void {
  const incomplete = incompleteReply(reply);
  if (incomplete) throw incomplete;
  // LangChain's Chat Completions model drops a refusal's words, which leaves a reply with nothing in it.
  if (finishReason(reply) && reply.content.length === 0 && !reply.tool_calls?.length) {
    throw new BradkError("model_output", "The model gave no answer. It may have refused the request.");
  }
}

/** The progress text of a state: the tools that its last message calls. */
export function messagesStatus(values: Values): string {
  const last = lastMessageOf(values);
  const tools = (AIMessage.isInstance(last) && last.tool_calls?.map(({ name }) => name)) || [];
  return tools.length > 0 ? `Calling ${tools.join(", ")}…` : "";
}

/** The last message is the answer. */
export function messagesResult(values: Values): AgentTaskResult {
  const last = lastMessageOf(values);
  if (AIMessage.isInstance(last)) checkAnswer(last);
  // A tool's result ends a graph whose tool returns directly; calls with no result would spoil the next turn.
  const unanswered = AIMessage.isInstance(last) && Boolean(last.tool_calls?.length);
  if (!last || last.type === "human" || unanswered) return { taskStatus: "working", content: "" };
  return { taskStatus: "completed", content: last.text };
}
