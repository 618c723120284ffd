import type { Logger } from "@bradk/core";
import type { Store } from "@bradk/core/spi";
import { sharedQuery } from "./shared-query.js";

const TIMEOUT_MS = 1500;

/** Returns the check of whether the store can be written to. It logs each change. */
export function readiness(store: Pick<Store, "ping">, logger: Logger): () => Promise<boolean> {
  const ping = sharedQuery(async () => store.ping(), TIMEOUT_MS);
  let ready = true;
  return async () => {
    try {
      await ping();
      if (!ready) logger.info({}, "The store is back, so the agent is ready again.");
      ready = true;
    } catch (err) {
      if (ready) logger.warn({ err }, "The agent is not ready, since its store is unavailable.");
      ready = false;
    }
    return ready;
  };
}
