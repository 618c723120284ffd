// Every use of LangGraph's private `__pregel_*` config keys is in this file. test/pauses.test.ts holds them to account.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseCheckpointSaver, LangGraphRunnableConfig } from "@langchain/langgraph";

/** Lends a graph our checkpointer in place of its own. */
export function checkpointing(checkpointer: BaseCheckpointSaver) {
  return { __pregel_checkpointer: checkpointer };
}

/** Which execution of which node or step `config` belongs to. The namespace is the same after a pause or crash. */
export function executionOf({ configurable, executionInfo }: LangGraphRunnableConfig) {
  const identity: object | undefined = configurable?.__pregel_scratchpad;
  return { namespace: String(configurable?.checkpoint_ns ?? ""), identity, attempt: executionInfo?.nodeAttempt };
}

/** The innermost node that `config` is inside. `sent` tells apart the runs of one node that `Send` or `task()` started. */
export function nodeOf({ metadata = {} }: LangGraphRunnableConfig) {
  const {
    langgraph_checkpoint_ns: namespace = "",
    langgraph_node: name,
    langgraph_step: step,
    langgraph_path: path,
  } = metadata;
  const sent =
    Array.isArray(path) && path[0] === "__pregel_push"
      ? path.flat(Infinity).filter(Number.isInteger).join(".")
      : undefined;
  return { namespace: String(namespace), name: String(name), step: Number(step), sent };
}

/** How often the running node or step has called LangGraph's `interrupt()`. */
export function interruptCount({ configurable }: LangGraphRunnableConfig): number {
  return (configurable?.__pregel_scratchpad?.interruptCounter ?? -1) + 1;
}

/** Makes `answers` what the running node's or step's calls of `interrupt()` return, in order. */
export function answerInterrupts({ configurable }: LangGraphRunnableConfig, answers: unknown[]): void {
  Object.assign(configurable?.__pregel_scratchpad, { resume: answers, nullResume: undefined });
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
 * and a replay skips finished steps, so each step counts its own.
 */
export function stepConfig(
  parent: LangGraphRunnableConfig,
  key: string,
  runAsStep: RunAsStep,
): LangGraphRunnableConfig {
  const outer = parent.configurable ?? {};
  const scratchpad = {
    ...outer.__pregel_scratchpad,
    callCounter: 0,
    subgraphCounter: 0,
    interruptCounter: -1,
  };
  return {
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
}
