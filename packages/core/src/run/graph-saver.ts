import { isDeepStrictEqual } from "node:util";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type Checkpoint, type CheckpointMetadata, type CheckpointTuple, START } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { isField } from "../langgraph/channels.js";
import { addFormerNames, withRenamedJoins } from "../langgraph/former-names.js";
import { checkNewJoins, checkPendingWork, joinsOf, nextNodes } from "../langgraph/pending-work.js";
import type { PregelGraph } from "../langgraph/pregel-graph.js";
import type { Program, StateMark } from "./program.js";
import type { Run } from "./run.js";
import { type Arguments, TaskSaver } from "./task-saver.js";

/** What bradk adds to a checkpoint's metadata. `ran` is there only in a graph that stops after some nodes. */
type Metadata = CheckpointMetadata<{ bradk?: { state?: StateMark; ran?: string[]; joins?: string[] } }>;

/**
 * A stored checkpoint as the deployed graph needs it, with `program` for the root graph's. Undefined when the graph had
 * not started, and can start afresh. Throws `graph_changed` when it cannot go on.
 */
export function restored(graph: PregelGraph, stored: CheckpointTuple, program?: Program): CheckpointTuple | undefined {
  const tuple = withRenamedJoins(graph, stored);
  const metadata: Metadata | undefined = tuple.metadata;
  const joins = metadata?.bradk?.joins;
  checkPendingWork(graph, tuple);
  if (joins) checkNewJoins(graph, tuple, joins, (node) => addFormerNames(graph).get(node) ?? node);
  if (!program?.restore) return tuple;
  const mark = metadata?.bradk?.state;
  if (metadata?.source === "input") return mark && mark.shape !== program.mark?.shape ? undefined : tuple;
  const entries = Object.entries(tuple.checkpoint.channel_values);
  const values = program.restore(Object.fromEntries(entries.filter(([channel]) => isField(channel))), mark);
  const channel_values = { ...Object.fromEntries(entries.filter(([channel]) => !isField(channel))), ...values };
  // What a finished node of this step wrote has the older shape too, and cannot be migrated alone. It runs again.
  const pendingWrites = (mark?.version ?? 0) === program.mark?.version ? tuple.pendingWrites : [];
  return { ...tuple, checkpoint: { ...tuple.checkpoint, channel_values }, pendingWrites };
}

/** The task's checkpointer as one graph sees it. It fits a checkpoint to the deployed graph, and pauses at breakpoints. */
export class GraphSaver extends TaskSaver {
  /** The channels that were changed on loading. A store that writes only new versions has to be given them. */
  #changed: string[] = [];

  constructor(
    private readonly graph: PregelGraph,
    private readonly run: Run,
  ) {
    super(run.job, run);
  }

  override async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const stored = await super.getTuple(config);
    if (!stored) return undefined;
    let tuple: CheckpointTuple | undefined;
    try {
      tuple = restored(this.graph, stored, namespaceOf(config) ? undefined : this.run.agent.program);
    } catch (error) {
      if (BradkError.is(error)) this.run.control.stop(error);
      throw error;
    }
    if (!tuple) return undefined;
    // LangGraph passes a breakpoint whenever it resumes there, also after a crash, when nobody has been asked.
    const breakpoint = tuple.metadata && this.#breakpoint(config, tuple.checkpoint, tuple.metadata);
    if (breakpoint) throw breakpoint;

    const { channel_values: values, channel_versions: versions } = tuple.checkpoint;
    this.#changed = Object.keys(values).filter(
      (name) => !isDeepStrictEqual(values[name], stored.checkpoint.channel_values[name]),
    );
    const latest = Math.max(0, ...Object.values(versions).map(Number));
    const raised = Object.fromEntries(this.#changed.map((name) => [name, this.getNextVersion(latest)]));
    return { ...tuple, checkpoint: { ...tuple.checkpoint, channel_versions: { ...versions, ...raised } } };
  }

  override put(...[config, checkpoint, given, newVersions]: Arguments<"put">): Promise<RunnableConfig> {
    const state = namespaceOf(config) ? undefined : this.run.agent.program.mark;
    const ran = this.graph.interruptAfter?.length
      ? this.run.nodesRun.get(`${namespaceOf(config)} ${given.step}`)
      : undefined;
    const metadata: Metadata = { ...given };
    metadata.bradk = { state, ran: ran ?? metadata.bradk?.ran, joins: joinsOf(this.graph) };
    this.#breakpoint(config, checkpoint, metadata);
    const changed = this.#changed.splice(0).map((name) => [name, checkpoint.channel_versions[name]]);
    return super.put(config, checkpoint, metadata, { ...Object.fromEntries(changed), ...newVersions });
  }

  /** Notes the pause for a breakpoint at this checkpoint that has no answer yet. */
  #breakpoint(config: RunnableConfig, checkpoint: Checkpoint, { step, bradk }: Metadata): Error | undefined {
    const { interruptBefore = [], interruptAfter = [] } = this.graph;
    const { journal, questions, task, pass } = this.run;
    if (interruptBefore.length + interruptAfter.length === 0 || journal.isFormat1) return undefined;
    const among = (stops: string[] | "*", nodes: string[] = []) =>
      [...new Set(nodes)].filter((node) => node !== START && (stops === "*" || stops.includes(node))).join(" and ");
    const [before, after] = [among(interruptBefore, nextNodes(checkpoint)), among(interruptAfter, bradk?.ran)];
    const place = journal.places.ofNamespace(namespaceOf(config));
    const key = digest(task.id, "breakpoint", pass, place, step);
    if ((!before && !after) || journal.read(key)) return undefined;
    const where = before ? `before ${before}` : `after ${after}`;
    const text = `The graph stopped at a breakpoint, ${where}. Reply to go on, or say no to end the task.`;
    return questions.note({ question: { id: key, text }, via: "breakpoint", key, place });
  }
}

function namespaceOf({ configurable }: RunnableConfig): string {
  return configurable?.checkpoint_ns ?? "";
}
