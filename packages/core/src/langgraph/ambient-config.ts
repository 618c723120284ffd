import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton as ambient } from "@langchain/core/singletons";

/** Calls `work` with `config` in place of the ambient one. */
export function withAmbientConfig<T>(config: RunnableConfig, work: () => T): T {
  return ambient.runWithConfig(config, work);
}

/** The config of the LangChain call or the node that the calling code is inside. */
export function ambientConfig(): RunnableConfig | undefined {
  return ambient.getRunnableConfig();
}

/** Calls `work` as if outside any graph. What it starts inherits no config, and keeps none alive. */
export function withoutAmbientConfig<T>(work: () => T): T {
  return ambient.getInstance().run(undefined, work);
}
