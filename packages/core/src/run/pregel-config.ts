// Every use of LangGraph's private `__pregel_*` config keys is in this file. test/pauses.test.ts holds them to account.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseCheckpointSaver, LangGraphRunnableConfig } from "@langchain/langgraph";

/** Lends a graph our checkpointer in place of its own, and makes its subgraphs as durable as it is. */
export function checkpointing(checkpointer: BaseCheckpointSaver, durability: "sync" | "exit") {
  return { __pregel_checkpointer: checkpointer, __pregel_durability: durability };
}

/** Which execution of which node or step `config` belongs to. The namespace is the same after a pause or crash. */
export function executionOf({ configurable, executionInfo }: LangGraphRunnableConfig) {
  const identity: unknown = configurable?.__pregel_scratchpad;
  return { namespace: String(configurable?.checkpoint_ns ?? ""), identity, attempt: executionInfo?.nodeAttempt };
}

const LANGGRAPHS_KEY = /^(__|checkpoint_)/;

/** All of a config that was made outside `step`, except that the step's own keys take the place of the node's. */
export function carriedIntoStep(config: RunnableConfig | undefined, step: RunnableConfig | undefined): RunnableConfig {
  const own = Object.entries(config?.configurable ?? {}).filter(([key]) => !LANGGRAPHS_KEY.test(key));
  return { ...config, configurable: { ...step?.configurable, ...Object.fromEntries(own) } };
}

type RunAsStep = (name: string, work: () => Promise<unknown>) => Promise<unknown>;

/**
 * A config for the inside of a step. LangGraph numbers a node's `interrupt()`, `task()` and subgraph calls in order,
 * and a replay skips finished steps, so each step counts its own. `answers` are for its own `interrupt()` calls.
 */
export function stepConfig(parent: LangGraphRunnableConfig, key: string, answers: unknown[], runAsStep: RunAsStep) {
  const outer = parent.configurable ?? {};
  const scratchpad = {
    ...outer.__pregel_scratchpad,
    callCounter: 0,
    subgraphCounter: 0,
    interruptCounter: -1,
    resume: answers,
    nullResume: undefined,
  };
  const config: LangGraphRunnableConfig = {
    ...parent,
    configurable: {
      ...outer,
      checkpoint_ns: `${outer.checkpoint_ns}|step:${key}`,
      __pregel_scratchpad: scratchpad,
      __pregel_send: (writes: [string, unknown][]) => outer.__pregel_send(writes.filter(([to]) => to !== "__resume__")),
      __pregel_call: (work: (...args: unknown[]) => Promise<unknown>, name: string, args: unknown[]) =>
        runAsStep(name, () => work(...args)),
    },
  };
  return { config, interruptedItself: () => scratchpad.interruptCounter >= answers.length };
}
