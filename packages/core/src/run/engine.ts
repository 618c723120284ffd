import { Packer } from "../codec/packer.js";
import { readRecord } from "../codec/serialization.js";
import { BradkError } from "../errors.js";
import { addFormerNames } from "../langgraph/former-names.js";
import { asPregel, type PregelGraph } from "../langgraph/pregel-graph.js";
import { findSecrets } from "../secrets/find-secrets.js";
import { Redactor } from "../secrets/redactor.js";
import type { Environment, Settings } from "../settings/settings.js";
import type { InspectedTask } from "../store/store.js";
import { Checkpoints } from "./checkpoints.js";
import { execute } from "./execute.js";
import { restored } from "./graph-saver.js";
import type { Job, Outcome } from "./job.js";
import type { Memory, Program } from "./program.js";
import type { AgentSetup } from "./run.js";
import type { Task } from "./task.js";

/** Runs the jobs of one compiled graph. Whoever uses it keeps the tasks. */
export class Engine {
  readonly #agent: AgentSetup;

  /** `name` is what the agent's own usage is billed under. */
  constructor(
    readonly program: Program,
    { settings, env }: { settings: Settings; env: Environment },
    name: string,
  ) {
    addFormerNames(asPregel(program.graph));
    let redactor: Redactor | undefined;
    this.#agent = { name, program, settings, redactor: () => (redactor ??= new Redactor(findSecrets(env, settings))) };
  }

  execute(job: Job): Promise<Outcome> {
    return execute(this.#agent, job);
  }

  /** The graph's shape. Mermaid alone would not do for a page: it gives names outside ASCII the same id. */
  async drawing() {
    // CompiledLangGraph leaves the type of the config open, and none is needed.
    const graph = await this.program.graph.getGraphAsync({} as never);
    const edges = graph.edges.map(({ source, target, conditional = false, data }) => ({
      source,
      target,
      conditional,
      label: data,
    }));
    return { mermaid: graph.drawMermaid(), nodes: Object.keys(graph.nodes), edges };
  }

  /**
   * Why the graph could not continue an open task, or undefined if it could. Nothing is run or written, so it does not
   * see a subgraph that only a node's own code knows of.
   */
  async whyStuck({ task, steps, pieces }: InspectedTask<Task>): Promise<string | undefined> {
    const { program } = this;
    const packer = new Packer(pieces);
    const checkpoints = new Checkpoints(task.pause?.pass ?? 0, packer);
    await checkpoints.load(steps);
    try {
      const root = await checkpoints.get("");
      const graph = asPregel(program.graph);
      if (root) restored(graph, root, program);
      else if (task.pause?.via === "restart") {
        const { values, mark } = await readRecord<Memory>(steps.get(task.pause.key) ?? "{}", packer);
        program.restore?.(values, mark);
      }
      for (const namespace of checkpoints.entries.keys()) {
        const subgraph = namespace && subgraphAt(graph, namespace);
        const tuple = subgraph && (await checkpoints.get(namespace));
        if (subgraph && tuple) restored(subgraph, tuple);
      }
      return undefined;
    } catch (error) {
      if (BradkError.is(error, "graph_changed") || BradkError.is(error, "invalid_state")) return error.message;
      throw error;
    }
  }
}

function subgraphAt(root: PregelGraph, namespace: string): PregelGraph | undefined {
  const nodes = namespace.split("|").map((segment) => segment.split(":")[0] ?? "");
  return nodes.reduce<PregelGraph | undefined>((graph, node) => graph?.nodes[node]?.subgraphs?.[0], root);
}
