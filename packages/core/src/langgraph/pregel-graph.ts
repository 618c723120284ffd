import { isStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import type { LangGraphRunnableConfig, RetryPolicy } from "@langchain/langgraph";
import { invokeTask } from "./node-task.js";

/** The fields of a compiled node that bradk reads or replaces. LangGraph exports no type for them. */
export interface PregelNode {
  triggers: string[];
  metadata?: { formerly?: unknown };
  retryPolicy?: RetryPolicy;
  subgraphs?: PregelGraph[];
  /** Its code, which has `tools` if it is a `ToolNode`. */
  bound?: { tools?: unknown };
  /** What one task of the node runs: its code, and then its edges. */
  getNode(): { invoke(input: unknown, config: LangGraphRunnableConfig): Promise<unknown> } | undefined;
}

/** The same, of a compiled graph. */
export interface PregelGraph {
  nodes: Record<string, PregelNode>;
  channels: Record<string, object | undefined>;
  triggerToNodes: Record<string, string[]>;
  interruptBefore?: string[] | "*";
  interruptAfter?: string[] | "*";
  retryPolicy?: RetryPolicy;
}

/** Every compiled LangGraph graph has these fields. */
export function asPregel(graph: object): PregelGraph {
  return graph as PregelGraph;
}

const GRAPH_KEY = "__bradk_graph";

/** Lets `graphOf` find the graph from the config of one of its nodes, and of the steps and tools inside that. */
export function noteGraph({ configurable = {} }: LangGraphRunnableConfig, graph: PregelGraph): void {
  configurable[GRAPH_KEY] = graph;
}

/** The innermost graph that `config` is inside. */
export function graphOf({ configurable }: LangGraphRunnableConfig): PregelGraph | undefined {
  return configurable?.[GRAPH_KEY];
}

/** The tool of this name in one of the graph's `ToolNode`s. */
export function toolOf(graph: PregelGraph | undefined, name: string): StructuredToolInterface | undefined {
  const tools = Object.values(graph?.nodes ?? {}).flatMap(({ bound }) =>
    Array.isArray(bound?.tools) ? bound.tools : [],
  );
  return tools.filter(isStructuredTool).find((tool) => tool.name === name);
}

type AroundNode = (
  config: LangGraphRunnableConfig,
  policy: RetryPolicy | undefined,
  work: () => Promise<unknown>,
  input: unknown,
) => Promise<unknown>;

const wrapped = new WeakSet<PregelNode>();

/** Makes each task of the graph's nodes run inside `around`, which may change that task's retry policy. */
export function wrapNodes(graph: PregelGraph, around: AroundNode): void {
  for (const node of Object.values(graph.nodes)) {
    if (wrapped.has(node)) continue;
    wrapped.add(node);
    const getNode = node.getNode.bind(node);
    const given = node.retryPolicy ?? graph.retryPolicy;
    node.getNode = () => {
      const task = getNode();
      // LangGraph reads the policy right after this call, so each task gets a copy of its own.
      const policy = given && { ...given };
      node.retryPolicy = policy;
      return (
        task && { invoke: (input, config) => around(config, policy, () => invokeTask(task, input, config), input) }
      );
    };
  }
}
