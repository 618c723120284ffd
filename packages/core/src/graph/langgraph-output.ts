// A LangGraph graph's result as a task's answer.
import { BaseMessage } from "@langchain/core/messages";
import { invalidGraph } from "../errors.js";
import { isJsonObject } from "../json.js";
import { AGENTS_ANSWER } from "../langgraph/channels.js";
import type { GraphSchemas } from "../langgraph/graph-schemas.js";
import type { Values } from "../run/program.js";
import { type AgentTaskResult, checkTaskResult } from "../state/task-result.js";
import { messagesResult } from "./messages-graph.js";

/** What the graph's `invoke` would return in this state. */
export function outputOf({ output }: GraphSchemas, values: Values): unknown {
  if (typeof output === "string") return values[output];
  return Object.fromEntries(Object.entries(values).filter(([field]) => output.includes(field)));
}

/** Throws for a graph that does not say what a caller may see: its whole state would be shown. */
export function defaultAnswer({
  input,
  output,
  declares,
  isStructured,
}: GraphSchemas): (result: unknown) => AgentTaskResult {
  if (typeof output === "string") return valueAnswer;
  // The messages of a graph that takes none are its own notes, unless it declares them as its output.
  const isChat = output.includes("messages") && (declares.output || input?.includes("messages"));
  if (isChat) return (result) => (isStructured ? agentAnswer : messagesResult)(Object(result));
  if (!declares.output) {
    const fix = "Say what the answer is, as in fromLangGraph(graph, { output: (state) => state.report }).";
    throw invalidGraph(`The graph has no output schema, and takes no "messages". ${fix}`);
  }
  return (result) => {
    const values = Object.values(Object(result)).filter((value) => value !== undefined);
    if (values.length === 0) return valueAnswer(undefined);
    return valueAnswer(output.length === 1 && typeof values[0] === "string" ? values[0] : result);
  };
}

/** What `createAgent` made for its `responseFormat` goes with the last message, as data. */
function agentAnswer(values: Values): AgentTaskResult {
  const [result, data] = [messagesResult(values), values[AGENTS_ANSWER]];
  return data === undefined ? result : checkTaskResult({ ...result, parts: [{ kind: "data", data }] }, "The agent");
}

/** What a user's `output` returned. */
export function answerOf(returned: unknown): AgentTaskResult {
  return isTaskResult(returned) ? checkTaskResult(returned, "output") : valueAnswer(returned);
}

const RESULT_KEYS = ["taskStatus", "content", "parts", "asMessage"];

function isTaskResult(value: unknown): value is AgentTaskResult {
  return isJsonObject(value) && "taskStatus" in value && Object.keys(value).every((key) => RESULT_KEYS.includes(key));
}

function valueAnswer(value: unknown): AgentTaskResult {
  if (value === undefined || value === null) return { taskStatus: "working", content: "" };
  if (typeof value === "string") return { taskStatus: "completed", content: value };
  const messages = [isJsonObject(value) && Object.keys(value).join() === "messages" ? value.messages : value].flat();
  if (BaseMessage.isInstance(messages.at(-1))) return messagesResult({ messages });
  return checkTaskResult({ taskStatus: "completed", content: "", parts: [{ kind: "data", data: value }] }, "output");
}
