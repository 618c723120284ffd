import type { Command } from "@langchain/langgraph";
import { invalidGraph } from "../errors.js";
import type { AgentInput } from "../parts.js";
import { AgentConfig } from "../remote/agent-config.js";
import type { CompiledLangGraph, ContextSource } from "../run/program.js";
import type { AgentTaskResult } from "../state/task-result.js";
import type { CompileOptions } from "./agent-graph.js";
import { type Compiled, langGraphProgram, type Mapping } from "./langgraph-program.js";
import { prepareLibraries } from "./prepare-libraries.js";
import { Runner } from "./runner.js";
import { asGraphError } from "./state-program.js";

type MaybePromise<T> = T | Promise<T>;
type LangGraph = Compiled | { compile(): CompiledLangGraph };

/** The types of a graph's `invoke`, which is where every kind of graph states them. */
type Invoked<Graph> = (Graph extends { compile(): infer Compiled } ? Compiled : Graph) extends {
  invoke(input: infer Input, options?: infer Options): Promise<infer Output>;
}
  ? {
      input: Exclude<Input, Pick<Command, "lg_name"> | null>;
      output: Awaited<Output>;
      context: Options extends { context?: infer Context } ? NonNullable<Context> : never;
    }
  : { input: unknown; output: unknown; context: object };

/** Options of `fromLangGraph`. */
export interface FromLangGraphOptions<Input = unknown, Output = unknown, Context = object> {
  /**
   * Makes the graph's input from a caller's message. `query` is its text, and `message` has its data and files too. If
   * this throws a zod error, or the graph's own schema refuses the result, the task is `rejected`.
   */
  input?(query: string, message: AgentInput): MaybePromise<Input>;
  /**
   * Makes the answer from what the graph's `invoke` would return. A string or a message is sent as text, an
   * `AgentTaskResult` as it says, and any other value as one data part.
   */
  output?(result: Output): MaybePromise<AgentTaskResult | string | number | boolean | object | null | undefined>;
  /** What nodes get as `config.context`, and in `config.configurable`. It is never stored: a function is called again after each pause. */
  context?: Context | ((task: ContextSource) => MaybePromise<Context>);
}

/**
 * Makes a LangGraph graph of any shape servable: compiled or not, an `entrypoint`, or an agent of `createAgent`. A graph
 * with `messages`, or with an input and an output schema, needs no options.
 *
 * @example
 * const served = fromLangGraph(graph, {
 *   input: (query) => ({ topic: query }),
 *   output: ({ report }) => report,
 *   context: ({ requester }) => ({ userId: requester ?? "anonymous" }),
 * });
 */
export function fromLangGraph<Graph extends LangGraph>(
  graph: Graph,
  options?: NoInfer<FromLangGraphOptions<Invoked<Graph>["input"], Invoked<Graph>["output"], Invoked<Graph>["context"]>>,
): { compile(options?: CompileOptions): Promise<Runner> };
export function fromLangGraph(graph: LangGraph, options: Mapping = {}) {
  checkArguments(graph, options);
  return {
    async compile({ config = AgentConfig.from({}), name }: CompileOptions = {}): Promise<Runner> {
      await prepareLibraries();
      const compiled = "compile" in graph ? asGraphError(() => graph.compile()) : graph;
      return new Runner(langGraphProgram(compiled, options), config, name);
    },
  };
}

function checkArguments(graph: unknown, options: Mapping): void {
  const { graph: inner = graph, addNode } = Object(graph);
  if (typeof addNode !== "function" && !("channels" in Object(inner))) {
    const kinds = "a StateGraph, a compiled graph, an entrypoint or an agent of createAgent";
    throw invalidGraph(`fromLangGraph takes ${kinds}. If a function makes yours, call it and await the result.`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!["input", "output", "context"].includes(name))
      throw invalidGraph(`fromLangGraph has no option "${name}". It has input, output and context.`);
    if (value === undefined || typeof value === "function" || (name === "context" && typeof value === "object"))
      continue;
    throw invalidGraph(`fromLangGraph: ${name} must be ${name === "context" ? "an object or " : ""}a function.`);
  }
}
