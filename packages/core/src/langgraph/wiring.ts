import { END } from "@langchain/langgraph";

/** The parts of LangGraph's builder that say where its nodes lead. */
export interface Wiring {
  nodes: Record<string, { ends?: string[] }>;
  allEdges: Set<[string, string]>;
  branches: Record<string, Record<string, { ends?: Record<string, string> }>>;
}

/** Where `node` may lead. A router that lists no targets may lead anywhere, and a node with no edge leads to END. */
export function successorsOf({ nodes, allEdges, branches }: Wiring, node: string): string[] {
  const anywhere = [...Object.keys(nodes), END];
  const successors = [
    ...[...allEdges].filter(([from]) => from === node).map(([, to]) => to),
    ...Object.values(branches[node] ?? {}).flatMap(({ ends }) => (ends ? Object.values(ends) : anywhere)),
    ...(nodes[node]?.ends ?? []),
  ];
  return successors.length > 0 ? successors : [END];
}
