import type { LangGraphRunnableConfig, RetryPolicy } from "@langchain/langgraph";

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
