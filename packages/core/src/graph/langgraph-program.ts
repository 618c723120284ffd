import { type BaseCheckpointSaver, END } from "@langchain/langgraph";
import { BradkError, invalidGraph } from "../errors.js";
import { isJsonObject } from "../json.js";
import { mayRewriteReplies } from "../langgraph/agent-middleware.js";
import { AGENTS_ANSWER, isLasting } from "../langgraph/channels.js";
import { type GraphSchemas, schemasOf } from "../langgraph/graph-schemas.js";
import { successorsOf } from "../langgraph/wiring.js";
import { type AgentInput, queryOf } from "../parts.js";
import { unfinishedMessages } from "../questions/actions.js";
import { type CompiledLangGraph, type ContextSource, misfitInput, type Program } from "../run/program.js";
import { defaultInput, isParseError, misfitIn } from "./langgraph-input.js";
import { answerOf, defaultAnswer, outputOf } from "./langgraph-output.js";
import { messagesStatus } from "./messages-graph.js";

/** The options of `fromLangGraph`, without the graph's types. */
export interface Mapping {
  input?(query: string, message: AgentInput): unknown;
  output?(result: unknown): unknown;
  context?: unknown;
}

/** A compiled graph, or an agent of `createAgent`, which holds one. */
export type Compiled = CompiledLangGraph | { graph: CompiledLangGraph };

const graphIn = (compiled: Compiled) => ("channels" in compiled ? compiled : compiled.graph);

/** The program of a graph that is served as it is: the query joins `messages`, and the last message is the answer. */
export function messagesProgram(compiled: Compiled): Program {
  const graph = graphIn(compiled);
  const schemas = schemasOf(graph);
  const fix = "Add it, or serve fromLangGraph(graph, { input, output }).";
  if (!("messages" in graph.channels)) throw invalidGraph(`The graph has no "messages" channel. ${fix}`);
  if (schemas.input && !schemas.input.includes("messages"))
    throw invalidGraph(
      `The graph's input schema has no "messages", so the caller's message would not reach it. ${fix}`,
    );
  return langGraphProgram(compiled, {}, { ...schemas, input: ["messages"], output: ["messages", AGENTS_ANSWER] });
}

/** The program of any LangGraph graph. */
export function langGraphProgram(
  compiled: Compiled,
  mapping: Mapping,
  schemas = schemasOf(graphIn(compiled)),
): Program {
  const graph = graphIn(compiled);
  const { input = defaultInput(schemas), output } = mapping;
  const hasMessages = Array.isArray(schemas.output) && schemas.output.includes("messages");
  const answer = output ? async (result: unknown) => answerOf(await output(result)) : defaultAnswer(schemas);
  // No caller may see tokens that `output` or a middleware goes on to remove.
  const isLive = hasMessages && !output && !mayRewriteReplies(compiled);
  const { wiring } = schemas;
  return {
    graph,
    channels: schemas.channels,
    relaysTokens: isLive,
    // It is what the graph's type leaves open: a checkpointer, or a boolean.
    ownCheckpointer: typeof graph.checkpointer === "object" ? (graph.checkpointer as BaseCheckpointSaver) : undefined,
    begin: async (message, memory, unfinished) => {
      const given = await checkedInput(schemas, () => input(queryOf(message), message));
      const seed = memory && Object.fromEntries(Object.entries(memory.values).filter(([name]) => isLasting(name)));
      if (!isJsonObject(given) || !Array.isArray(given.messages)) return { input: given, seed };
      return { input: { ...given, messages: [...unfinishedMessages(unfinished), ...given.messages] }, seed };
    },
    contextOf: (task, threadId) => checkedContext(schemas, mapping.context, task, threadId),
    statusOf: (values) => (hasMessages ? messagesStatus(values) : ""),
    resultOf: (values) => answer(outputOf(schemas, values)),
    prefersMessage: () => false,
    writesAnswer: (node) => isLive && (!wiring || successorsOf(wiring, node).includes(END)),
  };
}

async function checkedInput(schemas: GraphSchemas, make: () => unknown): Promise<unknown> {
  const rejected = (cause: unknown) => misfitInput(misfitIn(cause), cause);
  const input = await Promise.resolve()
    .then(make)
    .catch((error) => Promise.reject(isParseError(error) ? rejected(error) : error));
  // LangGraph would take nothing to mean "go on", and would drop a field that it does not know.
  if (input === undefined || input === null || (schemas.input && !isJsonObject(input)))
    throw invalidGraph("fromLangGraph: input must return the graph's input, such as (query) => ({ topic: query }).");
  const unknown = schemas.input && Object.keys(input).find((field) => !schemas.input?.includes(field));
  if (unknown) throw invalidGraph(`fromLangGraph: input returned "${unknown}", which the graph does not take.`);
  await schemas.checkInput(input).catch((error) => Promise.reject(rejected(error)));
  return input;
}

async function checkedContext(schemas: GraphSchemas, given: unknown, task: ContextSource, threadId: string) {
  const context: unknown = typeof given === "function" ? await given(task) : given;
  if (context !== undefined && (typeof context !== "object" || context === null))
    throw invalidGraph("fromLangGraph: context must return an object.");
  await schemas.checkContext(context, threadId).catch((cause) => {
    const fix = "Give it one with fromLangGraph(graph, { context }).";
    throw new BradkError("invalid_graph", `The graph's context does not fit (${misfitIn(cause)}). ${fix}`, { cause });
  });
  return context;
}
