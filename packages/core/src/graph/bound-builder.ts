import type { GraphBuilder } from "./graph-builder.js";

/** The builder, with each function that it is given called as a method of `graph`, so that `this.plan` will do. */
export function boundBuilder<S, Node extends string>(builder: GraphBuilder<S, Node>, graph: object) {
  // A proxy keeps what else the function has, which may be a tracer's mark or a `Runnable`'s methods.
  const method = <Given>(given: Given): Given =>
    typeof given === "function"
      ? new Proxy(given, { apply: (fn, _self, args) => Reflect.apply(fn, graph, args) })
      : given;
  const bound: GraphBuilder<S, Node> = {
    addNode(name, node, { answer, retryPolicy, ...options } = {}) {
      const retries = retryPolicy?.retryOn ? { ...retryPolicy, retryOn: method(retryPolicy.retryOn) } : retryPolicy;
      builder.addNode(name, method(node), { ...options, answer: method(answer), retryPolicy: retries });
      return bound;
    },
    addEdge(from, to) {
      builder.addEdge(from, to);
      return bound;
    },
    addConditionalEdges(from, router, targets) {
      builder.addConditionalEdges(from, method(router), targets);
      return bound;
    },
  };
  return bound;
}
