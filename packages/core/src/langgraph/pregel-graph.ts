import type { LangGraphRunnableConfig, RetryPolicy } from "@langchain/langgraph";
import { invokeTask } from "./node-task.js";

/** The fields of a compiled node that bradk reads or replaces. LangGraph exports no type for them. */
export interface PregelNode {
  triggers: string[];
  metadata?: { formerly?: unknown };
  retryPolicy?: RetryPolicy;
  subgraphs?: PregelGraph[];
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
