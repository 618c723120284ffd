import {
  AIMessage,
  type BaseMessageLike,
  type ContentBlock,
  coerceMessageLikeToMessage,
  HumanMessage,
} from "@langchain/core/messages";
import { type BaseCheckpointSaver, END } from "@langchain/langgraph";
import { BradkError, invalidGraph } from "../errors.js";
import { jsonReady } from "../json-ready.js";
import { successorsOf, takesInput, type Wiring } from "../langgraph/wiring.js";
import { finishReason, incompleteReply } from "../model/reply-ending.js";
import { type AgentInput, type Part, queryOf } from "../parts.js";
import { unfinishedMessages } from "../questions/actions.js";
import type { CompiledLangGraph, Program, Values } from "../run/program.js";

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

/** The program of a plain LangGraph graph: the query joins `messages`, and the last AI message is the answer. */
export function messagesProgram(graph: CompiledLangGraph & { builder?: Wiring }): Program {
  if (!("messages" in graph.channels)) {
    const fix = "Add one, or extend AgentGraph to use a state of your own.";
    throw invalidGraph(`The graph has no "messages" channel. ${fix}`);
  }
  const { builder } = graph;
  if (builder && !takesInput(builder, "messages")) {
    const problem = "The graph's input schema has no \"messages\", so the caller's message would not reach it.";
    throw invalidGraph(`${problem} Add it there.`);
  }
  return {
    graph,
    relaysTokens: true,
    // It is what the graph's type leaves open: a checkpointer, or a boolean.
    ownCheckpointer: typeof graph.checkpointer === "object" ? (graph.checkpointer as BaseCheckpointSaver) : undefined,
    begin: (input, memory, unfinished) => {
      return { input: { messages: [...unfinishedMessages(unfinished), toHumanMessage(input)] }, seed: memory?.values };
    },
    statusOf: (values) => {
      const last = lastMessageOf(values);
      const tools = (AIMessage.isInstance(last) && last.tool_calls?.map(({ name }) => name)) || [];
      return tools.length > 0 ? `Calling ${tools.join(", ")}…` : "";
    },
    resultOf: (values) => {
      const last = lastMessageOf(values);
      if (AIMessage.isInstance(last)) checkAnswer(last);
      // A tool's result ends a graph whose tool returns directly; calls with no result would spoil the next turn.
      const unanswered = AIMessage.isInstance(last) && Boolean(last.tool_calls?.length);
      if (!last || last.type === "human" || unanswered) return { taskStatus: "working", content: "" };
      return { taskStatus: "completed", content: last.text };
    },
    prefersMessage: () => false,
    writesAnswer: (node) => !builder || successorsOf(builder, node).includes(END),
  };
}
