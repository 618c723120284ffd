import { deserialize } from "../codec/serialization.js";
import { BradkError } from "../errors.js";
import { addFormerNames } from "../langgraph/former-names.js";
import { asPregel, type PregelGraph } from "../langgraph/pregel-graph.js";
import type { AgentInput } from "../parts.js";
import type { Pause } from "../questions/question.js";
import { findSecrets } from "../secrets/find-secrets.js";
import { Redactor } from "../secrets/redactor.js";
import type { Environment, Settings } from "../settings/settings.js";
import { execute } from "./execute.js";
import { restored } from "./graph-saver.js";
import type { Job, Outcome } from "./job.js";
import type { Memory, Program } from "./program.js";
import { TaskSaver } from "./task-saver.js";

/** An open task, as a store shows it. */
export interface OpenTask extends Pick<Job, "taskId" | "contextId"> {
  /** Its last pause. */
  pause?: Pause;
  storage: Pick<Job["storage"], "steps" | "checkpointer">;
}

/** Runs the jobs of one compiled graph. Whoever uses it keeps the tasks. */
export interface Engine {
  execute(job: Job): Promise<Outcome>;
  /** Whether the graph wants to answer this message with a bare message. */
  prefersMessage(input: AgentInput): boolean;
  /** Why the graph could not continue an open task, or undefined if it could. Nothing is run or written. */
  whyStuck(task: OpenTask): Promise<string | undefined>;
}

/** The engine for a program. `name` is what the agent's own usage is billed under. */
export function createEngine(program: Program, config: { settings: Settings; env: Environment }, name: string): Engine {
  const { settings, env } = config;
  addFormerNames(asPregel(program.graph));
  let redactor: Redactor | undefined;
  const agent = { name, program, settings, redactor: () => (redactor ??= new Redactor(findSecrets(env, settings))) };
  return {
    execute: (job) => execute(agent, job),
    prefersMessage: (input) => program.prefersMessage(input),
    whyStuck: (task) => whyStuck(program, task),
  };
}

/** It runs no node, so it does not see a subgraph that only a node's own code knows of. */
async function whyStuck(program: Program, task: OpenTask): Promise<string | undefined> {
  const { pause, storage, taskId } = task;
  const saver = new TaskSaver(task, pause?.pass ?? 0);
  const latest = (checkpoint_ns: string) => saver.getTuple({ configurable: { checkpoint_ns } });
  try {
    const root = await latest("");
    const graph = asPregel(program.graph);
    if (root) restored(graph, root, program);
    else if (pause?.via === "restart") {
      const { values, mark } = await deserialize<Memory>(storage.steps.get(pause.key) ?? "{}");
      program.restore?.(values, mark);
    }
    const namespaces = new Set<string>();
    for await (const { config } of storage.checkpointer.list({ configurable: { thread_id: taskId } })) {
      namespaces.add(String(config.configurable?.checkpoint_ns).replace(/^pass\d+~/, ""));
    }
    for (const namespace of namespaces) {
      const subgraph = namespace && subgraphAt(graph, namespace);
      const tuple = subgraph && (await latest(namespace));
      if (subgraph && tuple) restored(subgraph, tuple);
    }
    return undefined;
  } catch (error) {
    if (BradkError.is(error, "graph_changed") || BradkError.is(error, "invalid_state")) return error.message;
    throw error;
  }
}

function subgraphAt(root: PregelGraph, namespace: string): PregelGraph | undefined {
  const nodes = namespace.split("|").map((segment) => segment.split(":")[0] ?? "");
  return nodes.reduce<PregelGraph | undefined>((graph, node) => graph?.nodes[node]?.subgraphs?.[0], root);
}
