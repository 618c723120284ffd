import { invalidGraph } from "../errors.js";
import { AgentConfig } from "../remote/agent-config.js";
import type { CompiledLangGraph } from "../run/program.js";
import type { CompileOptions } from "./agent-graph.js";
import { messagesProgram } from "./langgraph-program.js";
import { prepareLibraries } from "./prepare-libraries.js";
import { Runner } from "./runner.js";
import { inSetupScope } from "./setup-scope.js";
import { asGraphError } from "./state-program.js";

type Graph =
  | { compile(options: CompileOptions): Promise<Runner> }
  | { compile(): CompiledLangGraph }
  | CompiledLangGraph
  | { graph: CompiledLangGraph };

/**
 * Anything that bradk can run: an `AgentGraph`, an `Agent`, a LangGraph graph with a `messages` channel (compiled or
 * not, or from LangChain's `createAgent`), what `fromLangGraph` makes of any other, or a function that makes one of
 * them from the config.
 */
export type ServableGraph = Graph | ((config: AgentConfig) => Graph | Promise<Graph>);

/** Returns the runner of any `ServableGraph`. */
export async function compileGraph(servable: ServableGraph, options: CompileOptions = {}): Promise<Runner> {
  const { config = AgentConfig.from({}), name } = options;
  if (typeof servable === "function" && /^class\b/.test(String(servable))) {
    throw invalidGraph(`The graph is a class. Pass an instance: new ${servable.name}().`);
  }
  await prepareLibraries();
  const graph = typeof servable === "function" ? await inSetupScope(config, () => servable(config)) : servable;
  if (typeof graph !== "object" || graph === null || !["compile", "channels", "graph"].some((key) => key in graph)) {
    throw invalidGraph("The graph must be an AgentGraph, an Agent or a LangGraph graph.");
  }
  if (!("compile" in graph)) return new Runner(messagesProgram(graph), config, name);
  // LangGraph's builder takes a name among its options too, and ignores the config. Only it throws before returning.
  const compiled = await asGraphError(() => graph.compile({ config, name }));
  return "channels" in compiled ? new Runner(messagesProgram(compiled), config, name) : compiled;
}
