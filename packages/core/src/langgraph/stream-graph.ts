import { Pregel } from "@langchain/langgraph/pregel";

type Streaming = { stream(input: never, options: never): Promise<AsyncIterable<unknown>> };

/**
 * As `graph.stream`, without the two web streams that it puts around the graph's own, which each open task would hold.
 * Leaving the loop early does not stop the graph: the signal in `options` must.
 */
export async function streamGraph(graph: Streaming, input: unknown, options: object): Promise<AsyncIterable<unknown>> {
  // A compiled graph leaves the types of both arguments open.
  if (!(graph instanceof Pregel) || graph.stream !== Pregel.prototype.stream)
    return graph.stream(input as never, options as never);
  const chunks = graph._streamIterator(input, options);
  // With no `return`, a reader that fails does not wait for the graph to end.
  return { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
}
