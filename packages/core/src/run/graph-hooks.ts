import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type BaseCheckpointSaver,
  getConfig,
  type LangGraphRunnableConfig,
  type RetryPolicy,
} from "@langchain/langgraph";
import { Pregel } from "@langchain/langgraph/pregel";
import { RUN_KEY } from "./current-run.js";
import { pausable } from "./pausable.js";
import type { Run } from "./run.js";
import { addFormerNames } from "../langgraph/former-names.js";
import { GraphSaver } from "./graph-saver.js";
import { nodeOf, numberAttempt, wrapTasks } from "../langgraph/pregel-config.js";
import { asPregel, type PregelGraph, type PregelNode } from "../langgraph/pregel-graph.js";
import { wrapMethod } from "../langgraph/wrap-method.js";

/** LangGraph's own default. */
const MAX_ATTEMPTS = 3;

const wrapped = new WeakSet<PregelNode>();

/**
 * Sees each graph that starts inside a run, even a subgraph that only a node's own code knows of. Each asks which
 * checkpointer it has, and no public hook names the graph.
 */
export function hookGraphs(): void {
  type Resolve = (config?: RunnableConfig) => BaseCheckpointSaver | undefined;
  wrapMethod<object, Resolve>(Pregel.prototype, "_resolveCheckpointer", (self, original, config) => {
    const lent = original.call(self, config);
    const run: Run | undefined = config?.configurable?.[RUN_KEY];
    if (!run) return lent;
    // Otherwise a subgraph that has finished may leave no checkpoint, and run again when its node does.
    if (config?.configurable?.checkpoint_ns) Object.assign(config, { durability: "sync", checkpointDuring: undefined });
    const graph = asPregel(self);
    addFormerNames(graph);
    for (const node of Object.values(graph.nodes)) if (!wrapped.has(node)) wrapNode(graph, node);
    return lent ? new GraphSaver(lent, graph, run) : lent;
  });
}

function wrapNode(graph: PregelGraph, node: PregelNode): void {
  wrapped.add(node);
  const getNode = node.getNode.bind(node);
  const given = node.retryPolicy ?? graph.retryPolicy;
  node.getNode = () => {
    const task = getNode();
    // LangGraph reads the policy right after this call, so each task gets a copy of its own.
    const policy = given && { ...given };
    node.retryPolicy = policy;
    return (
      task && {
        invoke(input, config) {
          const run: Run | undefined = config.configurable?.[RUN_KEY];
          return run ? runNode(run, config, policy, () => task.invoke(input, config)) : task.invoke(input, config);
        },
      }
    );
  };
}

function runNode<T>(
  run: Run,
  config: LangGraphRunnableConfig,
  policy: RetryPolicy | undefined,
  work: () => Promise<T>,
) {
  const { generation, execution } = run.journal.scopeOf(config);
  // The attempts that failed before a pause count too.
  if (policy && execution.attempt === 1) policy.maxAttempts = (policy.maxAttempts ?? MAX_ATTEMPTS) - generation;
  const { namespace, name, step } = nodeOf(config);
  const key = `${namespace.slice(0, Math.max(0, namespace.lastIndexOf("|")))} ${step}`;
  if (!namespace.includes("|")) run.calls.startStep(step);
  run.nodesRun.set(key, [...(run.nodesRun.get(key) ?? []), name]);
  return runTask(run, config, work);
}

/** Runs the code of a node, or of a `task()` inside one. */
function runTask<T>(run: Run, config: LangGraphRunnableConfig, work: () => T | Promise<T>): Promise<T> {
  const { generation } = run.journal.scopeOf(config);
  if (generation > 0 && !run.journal.isFormat1) numberAttempt(config, generation);
  wrapTasks(config, (inner) => runTask(run, getConfig(), inner));
  // Format 1 left a node's interrupts to LangGraph, which still has their answers.
  return pausable(run, config, run.journal.isFormat1 ? undefined : run.journal.places.of(config), work);
}
