// Cheaper ways to the same results for the methods of LangChain and LangGraph that a task spends most time in.
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { AsyncLocalStorageProviderSingleton as ambient } from "@langchain/core/singletons";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { hook, type Invoke } from "./hooks.js";

/** Where LangChain keeps the ambient config, in the `extra` of a LangSmith run tree. */
const CHILD_CONFIG = Symbol.for("lc:child_config");

/** The fields of LangGraph's `RunnableCallable`, which it does not export. */
interface Callable {
  trace?: boolean;
  bindContext?: boolean;
  func: Invoke;
}

/** Installs the shortcuts, which are taken only while `isInRun`. */
export function takeShortcuts(isInRun: () => boolean): void {
  // Each node, step and tool enters a config. With tracing off LangChain still builds a callback manager and a run tree
  // for it, with new ids and times that nothing reads. A copy of the enclosing tree serves as well.
  const enter = hook<typeof ambient, typeof ambient.runWithConfig>("runWithConfig", Object.getPrototypeOf(ambient));
  enter((self, original, config, work, withoutTree) => {
    const storage = self.getInstance();
    const outer = storage.getStore();
    const isUntraced = outer?.tracingEnabled === false && outer.extra?.[CHILD_CONFIG];
    if (!isUntraced || withoutTree || !isInRun()) return original.call(self, config, work, withoutTree);
    const tree = Object.setPrototypeOf({ ...outer }, Object.getPrototypeOf(outer));
    tree.extra = { ...outer.extra, [CHILD_CONFIG]: config };
    tree.child_runs = [];
    return storage.run(tree, work);
  });

  // LangChain copies all the metadata once for each of its keys, and a node has about ten.
  const copy = hook<CallbackManager, CallbackManager["copy"]>("copy", CallbackManager.prototype);
  copy((self, original, ...args) => {
    if (!isInRun()) return original.apply(self, args);
    const { handlers, inheritableHandlers, tags, inheritableTags, metadata, inheritableMetadata } = self;
    const bare = new CallbackManager(self.getParentRunId(), { handlers, inheritableHandlers, tags, inheritableTags });
    const manager = original.apply(bare, args);
    manager.metadata = { ...metadata };
    for (const key in metadata) if (key in inheritableMetadata) manager.inheritableMetadata[key] = metadata[key];
    return manager;
  });

  // Each node is followed by about five runnables that write its update and pick its edges. Each merges the config that
  // it is given with the ambient one, which that was made from.
  const invoke = hook<Callable, Invoke>("invoke", Object.getPrototypeOf(ToolNode.prototype));
  invoke((self, original, input, config) => {
    const isPlumbing = self.trace === false && self.bindContext === false && config && isInRun();
    return isPlumbing ? (async () => self.func(input, config))() : original.call(self, input, config);
  });
}
