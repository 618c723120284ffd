import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton as ambient } from "@langchain/core/singletons";

const CONFIG = Symbol.for("lc:child_config");

/**
 * Calls `work` with `config` in place of the ambient one, whose tracer it must share. LangChain's `runWithConfig`
 * builds a callback manager and a LangSmith run just to carry the config, so unless LangSmith is tracing, the present
 * carrier is copied. A LangChain that carries its config another way gets `runWithConfig` too.
 */
export function withAmbientConfig<T>(config: RunnableConfig, work: () => T): T {
  const storage = ambient.getInstance();
  const carrier = storage.getStore();
  if (carrier?.tracingEnabled !== false || !carrier.extra?.[CONFIG]) return ambient.runWithConfig(config, work);
  const extra = { ...carrier.extra, [CONFIG]: config };
  return storage.run({ __proto__: Object.getPrototypeOf(carrier), ...carrier, extra }, work);
}

/** The config of the LangChain call or the node that the calling code is inside. */
export function ambientConfig(): RunnableConfig | undefined {
  return ambient.getRunnableConfig();
}

/** Calls `work` as if outside any graph. What it starts inherits no config, and keeps none alive. */
export function withoutAmbientConfig<T>(work: () => T): T {
  return ambient.getInstance().run(undefined, work);
}
