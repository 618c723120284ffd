// What a run does at the start of each graph, subgraph and node, even one that only a node's own code knows of.
import { getConfig, type LangGraphRunnableConfig, type RetryPolicy, START } from "@langchain/langgraph";
import { copyOf } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { MODEL_NODE, mayRewriteReplies } from "../langgraph/agent-middleware.js";
import { addFormerNames } from "../langgraph/former-names.js";
import { hooks } from "../langgraph/hooks.js";
import { nodeOf, numberAttempt, STARTING_AFRESH, wrapTasks } from "../langgraph/pregel-config.js";
import { noteGraph, type PregelGraph, wrapNodes } from "../langgraph/pregel-graph.js";
import { LongTermMemory } from "../memory/long-term-memory.js";
import { runIn } from "./current-run.js";
import { GraphSaver } from "./graph-saver.js";
import type { Journal } from "./journal.js";
import { agentMemory } from "./memory-spaces.js";
import { pausable } from "./pausable.js";
import type { Run } from "./run.js";

/** LangGraph's own default. */
const MAX_ATTEMPTS = 3;

/** Installs the hooks on graphs. */
export function hookGraphs(): void {
  hooks.graphStart((graph, original, config) => {
    const saver = original.call(graph, config);
    const run = runIn(config);
    if (!run) return saver;
    // A subgraph keeps a store of its own. Its nodes get the agent's as any node does, without LangGraph's batching.
    if (config && "store" in config && config.store instanceof LongTermMemory) config.store = undefined;
    // Otherwise a subgraph that has finished may leave no checkpoint, and run again when its node does.
    if (config?.configurable?.checkpoint_ns) Object.assign(config, { durability: "sync", checkpointDuring: undefined });
    addFormerNames(graph);
    run.untracked.add(graph);
    wrapNodes(graph, (...task) => runNode(graph, ...task));
    return saver && new GraphSaver(graph, run);
  });

  // A subgraph with `checkpointer: true` has one namespace for all its runs, which have to be kept apart.
  hooks.graphNamespace((graph, original, config) => {
    const own = original.call(graph, config);
    const journal = runIn(config)?.journal;
    const shared: string | undefined = own.configurable?.checkpoint_ns;
    if (own === config || !journal || !shared || journal.isFormat1) return own;
    const place = journal.places.of(config);
    const index = indexAmongSiblings(journal, place);
    const checkpoint_ns = index > 0 ? `${shared}|~${index}` : shared;
    journal.places.alias(checkpoint_ns, place);

    // In a node that resumes, LangGraph would take an earlier run's last state for this one's result.
    const key = journal.nextKey(config, "subgraph");
    const isNew = !journal.read(key);
    if (isNew) journal.note(key, true);
    return { ...own, configurable: { ...own.configurable, checkpoint_ns, ...(isNew && STARTING_AFRESH) } };
  });
}

/** Runs that `Send` or steps start side by side would take each other's state and answers, so each gets a number. */
function indexAmongSiblings(journal: Journal, place: string): number {
  const key = `siblings ${digest(place.replace(/#[\d.]+|(?<=\|step):[^|]+/g, ""))}`;
  const known = journal.readPlain<string[]>(key)?.value ?? [];
  if (known.includes(place)) return known.indexOf(place);
  journal.note(key, [...known, place]);
  return known.length;
}

function runNode<T>(
  graph: PregelGraph,
  config: LangGraphRunnableConfig,
  policy: RetryPolicy | undefined,
  work: () => Promise<T>,
  input: unknown,
) {
  const run = runIn(config);
  if (!run) return work();
  if (run.control.signal.aborted) return Promise.reject(run.control.signal.reason);
  config.store ??= agentMemory(run);
  noteGraph(config, graph);
  const { generation, execution, place } = run.journal.scopeOf(config);
  // The attempts that failed before a pause count too.
  if (policy && execution.attempt === 1) policy.maxAttempts = (policy.maxAttempts ?? MAX_ATTEMPTS) - generation;
  const { namespace, name, step } = nodeOf(config);
  const key = `${namespace.slice(0, Math.max(0, namespace.lastIndexOf("|")))} ${step}`;
  if (!namespace.includes("|")) run.calls.startStep(step);
  else if (name === MODEL_NODE && mayRewriteReplies(graph)) run.output.heldBack.add(namespace);
  run.nodesRun.set(key, [...(run.nodesRun.get(key) ?? []), name]);
  if (name === START) return runTask(run, config, work);
  const path = namespace.split("|").flatMap((segment) => /^(?!step:)([^:]+):/.exec(segment)?.[1] ?? []);
  const parent = run.timeline.parentOf(config);
  const shown = (value: unknown) => (run.job.timeline?.keepsContent ? run.untracked.omit(graph, value) : undefined);
  const entry = { kind: "node", name, path, parent, input: shown(input), attempt: generation } as const;
  return run.timeline.span(
    place,
    entry,
    () => runTask(run, config, work),
    (update) => ({ output: shown(update) }),
  );
}

/** Runs the code of a node, or of a `task()` inside one. */
function runTask<T>(run: Run, config: LangGraphRunnableConfig, work: () => T | Promise<T>): Promise<T> {
  const { generation } = run.journal.scopeOf(config);
  if (generation > 0 && !run.journal.isFormat1) numberAttempt(config, generation);
  wrapTasks(config, (inner) => runTask(run, getConfig(), inner), copyOf);
  // Format 1 left a node's interrupts to LangGraph, which still has their answers.
  return pausable(run, config, run.journal.isFormat1 ? undefined : run.journal.places.of(config), work);
}
