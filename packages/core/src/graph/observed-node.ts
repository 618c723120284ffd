import { Runnable } from "@langchain/core/runnables";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { withAmbientConfig } from "../langgraph/ambient-config.js";
import { handlersIn } from "../langgraph/hooks.js";
import { runIn } from "../run/current-run.js";

type UserCode = (state: never, config: LangGraphRunnableConfig) => unknown;

/**
 * Makes a node or a router bring the run's observer with it, so that its graph can run with no callbacks. With any,
 * LangChain keeps a record of each of the graph's own inner steps, which costs more than the steps do.
 */
export function observed(code: UserCode): UserCode {
  return async (state, config) => {
    // The state before this node is on its way to the run, in microtasks. Its status must not follow the node's own.
    await new Promise((drained) => process.nextTick(drained));
    const run = runIn(config);
    run?.control.signal.throwIfAborted(); // that state may have been refused
    const { callbacks = [] } = config;
    if (!run || handlersIn(callbacks).includes(run.observer)) return code(state, config);
    const added = [run.observer];
    const own = { ...config, callbacks: Array.isArray(callbacks) ? [...callbacks, ...added] : callbacks.copy(added) };
    return withAmbientConfig(own, async () => {
      const result = await code(state, own);
      // LangGraph would run it next, without the observer.
      return Runnable.isRunnable(result) ? result.invoke(state, own) : result;
    });
  };
}
