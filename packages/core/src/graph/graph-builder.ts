import type { Command, END, LangGraphRunnableConfig, RetryPolicy, Send, START } from "@langchain/langgraph";

type MaybePromise<T> = T | Promise<T>;
// biome-ignore lint/suspicious/noConfusingVoidType: a node without a return statement is a function to void
type Nothing = undefined | void;

/** Any promise would be taken for an update whose fields are all optional, whatever it resolves to. */
type NotPromise = object & { then?: never };

/** Makes each key of `Returned` that is not a state field an error. TypeScript does not check returned literals itself. */
type OnlyFields<Returned, S> = Returned extends Command | Nothing
  ? Returned
  : { [K in keyof Returned]: K extends keyof S ? S[K] : never } & NotPromise;

/** What a node may return: the fields that it changes, nothing, or a LangGraph `Command`. */
export type NodeUpdate<S> = Partial<S> | Command | Nothing;

/** A node: gets the state and returns what it changes. */
export type GraphNode<S, Returned = NodeUpdate<S>> = (
  state: S,
  config: LangGraphRunnableConfig,
) => MaybePromise<Returned>;

/** Options of one node. */
export interface NodeOptions<S> {
  /**
   * Whether the text that this node's model writes is streamed to the caller as the answer. By default it is for a node
   * whose only edge leads to END. The function gets the state that the node starts from.
   */
  answer?: boolean | ((state: S) => boolean);
  /** Runs the node again, with fresh steps, when it throws. */
  retryPolicy?: RetryPolicy;
  /** The nodes that this one may go to by returning a `Command`. */
  ends?: string[];
  /** Waits until every other branch is done. */
  defer?: boolean;
  /** LangGraph's metadata. `formerly` lists the node's earlier names, so that tasks which are open at one go on here. */
  metadata?: { formerly?: string[] } & Record<string, unknown>;
}

type Target<Node> = Node | typeof END;

/**
 * LangGraph's `StateGraph`, with types that catch a misspelt field or node. Chained calls learn the node names; for
 * separate statements, declare them: `AgentGraph<State, "plan" | "act">`.
 */
export interface GraphBuilder<S, Node extends string = never> {
  addNode<const Name extends string, Returned extends NodeUpdate<S> | Record<string, unknown>>(
    name: Name extends keyof S ? `"${Name}" is a state field; give the node another name` : Name,
    node: GraphNode<S, Returned> & NoInfer<GraphNode<S, OnlyFields<Returned, S>>>,
    options?: NodeOptions<S>,
  ): GraphBuilder<S, Node | Name>;
  /** With a list, `to` waits for all of them. */
  addEdge(from: Node | typeof START | Node[], to: Target<Node>): GraphBuilder<S, Node>;
  /** `router` picks the next nodes. `targets` lists those that it may pick, which keeps the drawing exact. */
  addConditionalEdges(
    from: Node | typeof START,
    router: (state: S, config: LangGraphRunnableConfig) => MaybePromise<Target<Node> | Send | (Target<Node> | Send)[]>,
    targets?: Target<Node>[],
  ): GraphBuilder<S, Node>;
}
