import {
  Annotation,
  type BaseChannel,
  BinaryOperatorAggregate,
  END,
  Overwrite,
  StateGraph,
} from "@langchain/langgraph";
import { schemaMetaRegistry } from "@langchain/langgraph/zod";
import { z } from "zod";
import { copyState } from "../codec/decode.js";
import { BradkError, messageOf } from "../errors.js";
import { successorsOf } from "../langgraph/wiring.js";
import { type AgentInput, queryOf } from "../parts.js";
import { type Memory, misfitInput, type Program, type StateMark, type Values } from "../run/program.js";
import type { AgentState } from "../state/agent-state.js";
import { checkTaskResult, describeIssues, withTypedAnswer } from "../state/task-result.js";
import { valueIn } from "../state/typed-message.js";
import { typedSchemas } from "../state/typed-value.js";
import type { GraphBuilder, NodeOptions } from "./graph-builder.js";
import { isParseError, misfitIn } from "./langgraph-input.js";
import { stateNode } from "./node-update.js";
import { checkNoRename, markOf, restoreState } from "./stored-state.js";

/** The program of an `AgentGraph`. What `setup` adds to its builder goes into a real `StateGraph`. */
export async function stateProgram<S extends object, Node extends string>(
  state: AgentState<S>,
  setup: (builder: GraphBuilder<S, Node>) => Promise<void>,
): Promise<Program> {
  const mark = markOf(state);
  const typed = typedSchemas("AgentState.define", state);
  const withData = (input: AgentInput, first = input) => {
    const read = typed.input && valueIn(first.parts, typed.input);
    if (read && "problem" in read) throw misfitInput(read.problem);
    return read ? { ...input, data: read.value } : input;
  };
  const resultOf = (values: S) => {
    const result = state.toTaskResult(values);
    return checkTaskResult(typed.output ? { ...result, content: result?.content ?? "" } : result);
  };
  // Fields that carry LangGraph's own reducer metadata keep it.
  const channels: Record<string, BaseChannel> = schemaMetaRegistry.getChannelsForSchema(z.object(state.schema.shape));
  for (const [field, reducer] of Object.entries(state.reducers ?? {})) {
    if (typeof reducer === "function") channels[field] = new BinaryOperatorAggregate((a, b) => reducer(a, b));
  }
  const reduced = Object.keys(channels).filter((field) => channels[field] instanceof BinaryOperatorAggregate);
  // The fields and nodes are known only at run time here; GraphBuilder is what types them for the user.
  const graph: StateGraph<unknown, Values, Values, string> = new StateGraph(Annotation.Root(channels)) as never;

  const answers = new Map<string, NodeOptions<S>["answer"]>();
  const builder = {
    addNode: (name: string, node: () => Values, { answer, ...options }: NodeOptions<S> = {}) => {
      answers.set(name, answer);
      // It returns what the node does, less what that left untouched.
      const code = typeof node === "function" ? (stateNode(node, reduced) as typeof node) : node;
      return chain(() => graph.addNode(name, code, options));
    },
    addEdge: (from: string | string[], to: string) => chain(() => graph.addEdge(from, to)),
    addConditionalEdges: (from: string, router: () => string, targets?: string[]) =>
      chain(() => graph.addConditionalEdges(from, router, targets)),
  };
  const chain = (add: () => unknown): object => {
    asGraphError(add);
    return builder;
  };
  // The same three methods, with the names and fields that the compiler has already checked left out.
  await setup(builder as unknown as GraphBuilder<S, Node>);

  const last = new Set([...answers.keys()].filter((node) => successorsOf(graph, node).every((to) => to === END)));
  // Between steps the values come from nodes that the compiler checked; they are parsed at the start and the end.
  const trusted = (values: Values) => values as S;
  return {
    graph: asGraphError(() => graph.compile()),
    relaysTokens: false,
    schemas: { inputSchema: typed.input?.json, outputSchema: typed.output?.json },
    begin: (input, memory, _unfinished, first) => {
      const values = Object.entries(firstState(state, mark, withData(input, first), memory));
      const writes = values.map(([field, value]) => [field, reduced.includes(field) ? new Overwrite(value) : value]);
      return { input: Object.fromEntries(writes) };
    },
    mark,
    restore: (stored, storedMark) => {
      const values = restoreState(state, mark, stored, storedMark);
      checkNoRename(mark, stored, values, storedMark);
      return values;
    },
    statusOf: (values) => {
      const { taskStatus, content } = resultOf(trusted(values));
      return taskStatus === "working" ? content : "";
    },
    resultOf: (values) => {
      const parsed = parse(state, values, "The graph ended in a state that does not fit its schema");
      const result = resultOf(parsed);
      if (state.isWaitingForHumanInput?.(parsed)) return { ...result, taskStatus: "input-required" };
      return withTypedAnswer(result, typed.output);
    },
    prefersMessage: (input) => {
      try {
        return state.toTaskResult(firstState(state, mark, withData(input))).asMessage === true;
      } catch {
        return false; // the run meets the same error, and reports it
      }
    },
    writesAnswer: (node, values) => {
      if (typed.output) return false;
      const answer = answers.get(node) ?? last.has(node);
      return typeof answer === "function" ? answer(trusted(values)) : answer;
    },
  };
}

function firstState<S extends object>(state: AgentState<S>, mark: StateMark, input: AgentInput, memory?: Memory): S {
  const query = queryOf(input);
  let values = readingInput(() => state.fromQuery(query, input));
  if (memory) {
    const previous = previousState(state, mark, memory);
    const kept = Object.entries(previous).filter(([field]) => memory.remembered.includes(field));
    const carried = readingInput(() => state.updateAfterCheckpointRestore?.(previous, query, input));
    values = { ...values, ...Object.fromEntries(kept), ...carried };
  }
  // zod copies a default only one level deep, so a node that changed one in place would change it for every task.
  return copyState(parse(state, values, "The first state of this turn does not fit its schema"));
}

/** A message that the user's code cannot parse is the caller's mistake. */
function readingInput<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw isParseError(error) ? misfitInput(misfitIn(error), error) : error;
  }
}

/** The last turn's state. If it no longer fits, the new task fails and the conversation stays as it is. */
function previousState<S extends object>(state: AgentState<S>, current: StateMark, { values, mark }: Memory): S {
  try {
    return parse(state, restoreState(state, current, values, mark), "The stored state does not fit");
  } catch (cause) {
    const problem = messageOf(cause).replace("under this task", "since this conversation's last turn");
    throw new BradkError("invalid_state", `${problem} Until then, start a new conversation.`, { cause });
  }
}

function parse<S extends object>({ schema }: AgentState<S>, values: object, what: string): S {
  const parsed = schema.safeParse(values);
  if (parsed.success) return parsed.data;
  throw new BradkError("invalid_state", `${what} (${describeIssues(parsed.error)}).`);
}

/** Reports what LangGraph's builder throws as a mistake in the graph. */
export function asGraphError<T>(work: () => T): T {
  try {
    return work();
  } catch (cause) {
    throw new BradkError("invalid_graph", `The graph is not valid: ${messageOf(cause).split("\n")[0]}`, { cause });
  }
}
