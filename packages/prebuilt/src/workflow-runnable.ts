import { withAmbientConfig } from "@bradk/core/calls";
import { type Runnable, type RunnableConfig, RunnableLambda } from "@langchain/core/runnables";

type Work<S> = (state: S) => Promise<Partial<S>>;

/** A workflow as a LangChain `Runnable`, which can also be called as a function. */
export type WorkflowRunnable<S> = Work<S> & Runnable<S, Partial<S>>;

/** Gives `work` all that a `Runnable` has. */
export function asCallableRunnable<S>(name: string, work: Work<S>): WorkflowRunnable<S> {
  const runnable = RunnableLambda.from<S, Partial<S>>((state) => work(state));
  const invokeTraced = runnable.invoke.bind(runnable);
  // LangGraph traces the node around it already, and calls a function in just this way.
  const invoke = (state: S, config?: RunnableConfig) =>
    config?.metadata?.langgraph_node ? withAmbientConfig(config, () => work(state)) : invokeTraced(state, config);
  const { apply, bind, call } = Function.prototype;
  Object.assign(runnable, { name, invoke, apply, bind, call });
  return Object.setPrototypeOf(Object.defineProperty(work, "name", { value: name }), runnable);
}
