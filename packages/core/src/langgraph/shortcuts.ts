// Cheaper ways to the same results, for a run that only bradk's own callbacks listen to. Any other handler, such as
// LangSmith's, turns them off. So does a version of the libraries that lacks the fields which they look for.
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { AsyncLocalStorageProviderSingleton as ambient } from "@langchain/core/singletons";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { withAmbientConfig, withoutAmbientConfig } from "./ambient-config.js";
import { soleHandler } from "./callback-handlers.js";
import { hook, type Invoke } from "./hooks.js";

/** Where LangChain keeps the ambient config, in the `extra` of a LangSmith run tree. */
const CHILD_CONFIG = Symbol.for("lc:child_config");

/** The fields of LangGraph's `RunnableCallable`, which it does not export. */
interface Callable {
  trace?: boolean;
  bindContext?: boolean;
  func: Invoke;
}

/** Installs the shortcuts. */
export function takeShortcuts(): void {
  // Each node, step and tool enters a config. LangChain builds a callback manager and a run tree for it, with new ids
  // and times that nothing reads. A copy of the enclosing tree, or of a blank one, serves as well.
  const blank = withoutAmbientConfig(() => withAmbientConfig({}, () => ambient.getInstance().getStore()));
  const enter = hook<typeof ambient, typeof ambient.runWithConfig>("runWithConfig", Object.getPrototypeOf(ambient));
  enter((self, original, config, work, withoutTree) => {
    const storage = self.getInstance();
    const outer = storage.getStore() ?? blank;
    const isUntraced = outer?.tracingEnabled === false && outer.extra?.[CHILD_CONFIG] && soleHandler(config?.callbacks);
    if (!isUntraced || withoutTree) return original.call(self, config, work, withoutTree);
    const tree = { ...outer, extra: { ...outer.extra, [CHILD_CONFIG]: config }, child_runs: [] };
    return storage.run(Object.setPrototypeOf(tree, Object.getPrototypeOf(outer)), work);
  });

  // LangChain copies all the metadata once for each of its keys, and a node has about ten.
  const copy = hook<CallbackManager, CallbackManager["copy"]>("copy", CallbackManager.prototype);
  copy((self, original, ...args) => {
    if (!soleHandler(self)) return original.apply(self, args);
    const { handlers, inheritableHandlers, tags, inheritableTags, metadata, inheritableMetadata } = self;
    const bare = new CallbackManager(self.getParentRunId(), { handlers, inheritableHandlers, tags, inheritableTags });
    const manager = original.apply(bare, args);
    manager.metadata = { ...metadata };
    for (const key in metadata) if (key in inheritableMetadata) manager.inheritableMetadata[key] = metadata[key];
    return manager;
  });

  // Each node is followed by about five runnables that write its update and pick its edges. Each would merge the
  // node's config, which is complete, with the ambient one.
  const invoke = hook<Callable, Invoke>("invoke", Object.getPrototypeOf(ToolNode.prototype));
  invoke((self, original, input, config) => {
    const isWriter = self.trace === false && self.bindContext === false && soleHandler(config?.callbacks);
    return isWriter ? (async () => self.func(input, config))() : original.call(self, input, config);
  });
}
