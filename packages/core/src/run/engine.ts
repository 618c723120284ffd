import type { CheckpointTuple } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import type { Memory, Program } from "./program.js";
import type { Pause } from "../questions/question.js";
import { restored } from "./graph-saver.js";
import { asPregel, type PregelGraph } from "../langgraph/pregel-graph.js";
import type { Job } from "./job.js";
import { deserialize } from "../codec/serialization.js";
import { TaskSaver } from "./task-saver.js";

/** An open task, as a store shows it. */
export interface OpenTask extends Pick<Job, "taskId" | "contextId"> {
  /** Its last pause. */
  pause?: Pause;
  storage: Pick<Job["storage"], "steps" | "checkpointer">;
}

/**
 * Why the graph could not carry a task on, or undefined if it could. It runs no node and writes nothing, so it does
 * not see a subgraph that only a node's own code knows of.
 */
export async function whyStuck(program: Program, task: OpenTask): Promise<string | undefined> {
  const { pause, storage, taskId } = task;
  const saver = new TaskSaver({ ...task, storage: { ...storage, durable: true } }, pause?.pass ?? 0);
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
      const tuple: CheckpointTuple | undefined = subgraph ? await latest(namespace) : undefined;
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
