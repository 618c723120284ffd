// Every use of LangGraph's private `__pregel_*` config keys.
import type { RunnableConfig } from "@langchain/core/runnables";
import { type BaseCheckpointSaver, isParentCommand, type LangGraphRunnableConfig } from "@langchain/langgraph";

/** The keys of `configurable` that make a graph use `checkpointer` in place of its own. */
export function checkpointing(checkpointer: BaseCheckpointSaver) {
  return { __pregel_checkpointer: checkpointer };
}

/** Makes a subgraph take its input, even in a node that is resuming. */
export const STARTING_AFRESH = { __pregel_resuming: false };

/** A private key that the config of a running node should have, and does not. */
export function missingConfigKey({ configurable = {} }: LangGraphRunnableConfig): string | undefined {
  const keys = ["__pregel_scratchpad", "__pregel_send", "__pregel_call", "checkpoint_map"];
  const counters = ["callCounter", "subgraphCounter", "interruptCounter", "nullResume"];
  return (
    keys.find((key) => !(key in configurable)) ?? counters.find((key) => !(key in configurable.__pregel_scratchpad))
  );
}

/** Which execution of which node or step `config` belongs to. The namespace is the same after a pause or crash. */
export function executionOf({ configurable, executionInfo }: LangGraphRunnableConfig) {
  const identity: object | undefined = configurable?.__pregel_scratchpad;
  return { namespace: String(configurable?.checkpoint_ns ?? ""), identity, attempt: executionInfo?.nodeAttempt };
}

/** The innermost node that `config` is inside. `sent` tells apart the runs of one node that `Send` or `task()` started. */
export function nodeOf({ metadata = {}, configurable }: LangGraphRunnableConfig) {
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
  // An error handler starts inside the failed node's namespace, and after a pause or a crash beside it.
  const isHandler = Array.isArray(path) && path.includes("node_error_handler");
  const [outer, inner] = isHandler ? Object.values(configurable?.checkpoint_map ?? {}).slice(-2) : [];
  const isUnderFailedNode = inner !== undefined && inner === outer;
  return { namespace: String(namespace), name: String(name), step: Number(step), sent, isUnderFailedNode };
}

/** How often the running node or step has called LangGraph's `interrupt()`. */
export function interruptCount({ configurable }: LangGraphRunnableConfig): number {
  return (configurable?.__pregel_scratchpad?.interruptCounter ?? -1) + 1;
}

/**
 * Makes `answers` what the running node's or step's calls of `interrupt()` return, in order. LangGraph does not report
 * that it took one, so `onTaken` is called when its counter reaches it.
 */
export function answerInterrupts({ configurable }: RunnableConfig, answers: unknown[], onTaken: (at: number) => void) {
  const scratchpad = Object.assign(configurable?.__pregel_scratchpad, { resume: answers, nullResume: undefined });
  if (answers.length === 0) return;
  let counter: number = scratchpad.interruptCounter;
  const set = (index: number) => {
    counter = index;
    if (index in answers) onTaken(index);
  };
  Object.defineProperty(scratchpad, "interruptCounter", { get: () => counter, set });
}

const CALLS_PER_ATTEMPT = 1_000_000;

/**
 * Gives a retried node's subgraphs and tasks numbers of their own. LangGraph counts on from the failed attempt, but
 * from 0 after a pause, where it would find that attempt's checkpoints.
 */
export function numberAttempt({ configurable }: LangGraphRunnableConfig, generation: number): void {
  const first = generation * CALLS_PER_ATTEMPT;
  Object.assign(configurable?.__pregel_scratchpad, { subgraphCounter: first, callCounter: first });
}

type Work = (...args: unknown[]) => unknown;
const wrappedCalls = new WeakSet<object>();

/** Makes each `task()` that the node or task at `config` starts run inside `around`. Its caller gets `copy` of the result. */
export function wrapTasks(
  { configurable = {} }: LangGraphRunnableConfig,
  around: (work: () => unknown) => unknown,
  copy: (result: unknown) => unknown,
) {
  const call: ((work: Work, ...rest: unknown[]) => unknown) | undefined = configurable.__pregel_call;
  if (!call || wrappedCalls.has(call)) return;
  configurable.__pregel_call = (work: Work, ...rest: unknown[]) => {
    const result = Promise.resolve(call((...args) => around(() => work(...args)), ...rest)).then(copy);
    result.catch(() => {}); // LangGraph hears of a failure even if nobody waits for the task
    return result;
  };
  wrappedCalls.add(configurable.__pregel_call);
}

const LANGGRAPHS_KEY = /^(__|checkpoint_)/;

/** A context as keys of `configurable`, where graphs from before LangGraph 1 read it. None can pass for LangGraph's own. */
export function asConfigurable(context: object = {}): Record<string, unknown> {
  return Object.fromEntries(Object.entries(context).filter(([key]) => !LANGGRAPHS_KEY.test(key)));
}

/** All of a config that was made outside `step`, except that the step's own keys take the place of the node's. */
export function carriedIntoStep(config: RunnableConfig | undefined, step: RunnableConfig | undefined): RunnableConfig {
  const own = Object.entries(config?.configurable ?? {}).filter(([key]) => !LANGGRAPHS_KEY.test(key));
  return { ...config, configurable: { ...step?.configurable, ...Object.fromEntries(own) } };
}

/**
 * A config for the inside of a step. LangGraph numbers a node's `interrupt()`, `task()` and subgraph calls in order,
 * and a replay skips finished steps, so each step counts its own.
 */
export function stepConfig(
  parent: LangGraphRunnableConfig,
  key: string,
  runAsStep: (name: string, work: Work) => Promise<unknown>,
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
      __pregel_call: (work: Work, name: string, args: unknown[]) => runAsStep(name, () => work(...args)),
    },
  };
}

/** An error as it leaves a step. A subgraph's `Command.PARENT` takes the step for its parent, and means the node. */
export function outOfStep(error: unknown, step: LangGraphRunnableConfig, outer: LangGraphRunnableConfig): unknown {
  if (isParentCommand(error) && error.command.graph === executionOf(step).namespace) {
    error.command.graph = executionOf(outer).namespace;
  }
  return error;
}
