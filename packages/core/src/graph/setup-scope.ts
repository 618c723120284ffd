import { AsyncLocalStorage } from "node:async_hooks";
import type { AgentConfig } from "../remote/agent-config.js";
import type { Environment, Settings } from "../settings/settings.js";

/** What code that is called from `setup()` can see without being handed the config. */
export interface SetupScope {
  env: Environment;
  settings: Settings;
  /** The `model` key of config.yaml. */
  model?: Settings["model"];
  /** Makes compilation wait for `work`, and fail if it fails. */
  waitFor(work: Promise<unknown>): void;
}

const scopes = new AsyncLocalStorage<SetupScope>();
let open = 0;

/** The scope of the `setup()` that is running, if one is. */
export function setupScope(): SetupScope | undefined {
  return scopes.getStore();
}

/** Calls `setup` in a scope, then waits for all that it handed to `waitFor`. */
export async function inSetupScope<T>({ env, settings }: AgentConfig, setup: () => T | Promise<T>): Promise<T> {
  const pending: Promise<unknown>[] = [];
  const waitFor = (work: Promise<unknown>) => {
    work.catch(() => {}); // reported below, once setup has returned
    pending.push(work);
  };
  open++;
  try {
    const result = await scopes.run({ env, settings, model: settings.model, waitFor }, setup);
    // One by one, because work that is waited for may add more.
    for (const work of pending) await work;
    return result;
  } finally {
    // An enabled AsyncLocalStorage slows every later promise on Node 20.
    if (--open === 0) scopes.disable();
  }
}
