import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointMetadata,
  type CheckpointTuple,
  START,
} from "@langchain/langgraph";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { ERROR, isField, SENDS, WRITE_INDEXES } from "../langgraph/channels.js";
import { addFormerNames, withRenamedJoins } from "../langgraph/former-names.js";
import {
  checkNewJoins,
  checkPendingWork,
  isLast,
  joinsOf,
  needsAncestors,
  nextNodes,
} from "../langgraph/pending-work.js";
import type { PregelGraph } from "../langgraph/pregel-graph.js";
import type { Program, StateMark } from "./program.js";
import type { Run } from "./run.js";
import { firstIdOf } from "./task.js";
import { afterMicrotasks } from "./write-queue.js";

type Arguments<Method extends "put" | "putWrites"> = Parameters<BaseCheckpointSaver[Method]>;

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

/**
 * The task's checkpoints as one graph sees them. It fits a checkpoint to the deployed graph, and pauses at breakpoints.
 * In a durable store, all that has finished is stored before more starts.
 */
export class GraphSaver extends BaseCheckpointSaver {
  constructor(
    private readonly graph: PregelGraph,
    private readonly run: Run,
  ) {
    super();
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const { checkpoints, job } = this.run;
    // A checkpoint that this run has put is read from the store, so that write has to have ended.
    if (checkpoints.entries.has(namespaceOf(config))) await this.run.writes.last;
    const stored = await checkpoints.get(namespaceOf(config), config.configurable?.checkpoint_id, job.threadId);
    if (!stored) return undefined;
    let tuple: CheckpointTuple | undefined;
    try {
      tuple = restored(this.graph, stored, namespaceOf(config) ? undefined : this.run.agent.program);
    } catch (error) {
      if (BradkError.is(error)) this.run.control.stop(error);
      throw error;
    }
    // LangGraph passes a breakpoint whenever it resumes there, also after a crash, when nobody has been asked.
    const breakpoint = tuple?.metadata && this.#breakpoint(config, tuple.checkpoint, tuple.metadata);
    if (breakpoint) throw breakpoint;
    return tuple;
  }

  async *list(config: RunnableConfig): AsyncGenerator<CheckpointTuple> {
    const latest = await this.getTuple(config);
    if (latest) yield latest;
  }

  async put(...[config, checkpoint, given, newVersions]: Arguments<"put">): Promise<RunnableConfig> {
    const { graph, run } = this;
    const ns = namespaceOf(config);
    const state = ns ? undefined : run.agent.program.mark;
    const ran = graph.interruptAfter?.length ? run.nodesRun.get(`${ns} ${given.step}`) : undefined;
    const metadata: Metadata = { ...given };
    metadata.bradk = { state, ran: ran ?? metadata.bradk?.ran, joins: joinsOf(graph) };
    this.#breakpoint(config, checkpoint, metadata);
    const { thread_id, checkpoint_id: parentId } = config.configurable ?? {};
    const saved = { configurable: { thread_id, checkpoint_ns: ns, checkpoint_id: checkpoint.id } };
    if (run.control.signal.aborted) return saved;
    try {
      run.checkpoints.put(ns, this.#storable(checkpoint), { metadata, parentId }, Object.keys(newVersions));
    } catch (error) {
      run.control.stop(error);
      return saved;
    }
    const isEnd = given.source !== "input" && !ns && isLast(graph, checkpoint);
    // If the graph's last state says that it has failed, a retry goes on from the one before.
    if (isEnd && parentId) run.checkpoints.noteEnd(checkpoint.id, parentId);
    else if (!needsAncestors(graph, checkpoint)) run.checkpoints.drop(ns, checkpoint.id);
    // With a delta channel, LangGraph may put an empty checkpoint ahead of the real one.
    if (given.step >= 0) run.checkpoints.dropSubgraphs(ns, checkpoint.id);
    // Only START runs between a StateGraph's input and its next checkpoint. The root's last is needed only by a pause.
    const canWait = given.source === "input" ? START in graph.nodes : isEnd;
    if (run.job.durable && !canWait) await this.#flush();
    return saved;
  }

  async putWrites(...[config, writes, taskId, path = ""]: Arguments<"putWrites">): Promise<void> {
    const { checkpoints, control, job, redactor, untracked } = this.run;
    // A stopped node's error is not the task's, which another process may go on with.
    if (control.signal.aborted) return;
    const id = config.configurable?.checkpoint_id;
    for (const [at, [channel, value]] of writes.entries()) {
      const write = { path, taskId, index: WRITE_INDEXES.get(channel) ?? at };
      checkpoints.putWrite(
        namespaceOf(config),
        id,
        write,
        channel,
        channel === ERROR ? redactor().value(value) : channel === SENDS ? untracked.omit(this.graph, value) : value,
      );
    }
    if (!job.durable) return;
    // The writes of a step's last node are followed at once by a checkpoint, which takes their place.
    await afterMicrotasks();
    if (checkpoints.isLatest(namespaceOf(config), id)) await this.#flush();
  }

  /** A task's checkpoints go when it ends. */
  async deleteThread(): Promise<void> {}

  #storable(checkpoint: Checkpoint): Checkpoint {
    const channel_values = { ...checkpoint.channel_values };
    for (const channel of [START, SENDS])
      if (channel in channel_values)
        channel_values[channel] = this.run.untracked.omit(this.graph, channel_values[channel]);
    return { ...checkpoint, channel_values };
  }

  /** A failed write has stopped the run. LangGraph waits for a checkpointer too late to handle its rejection. */
  #flush(): Promise<void> {
    return this.run.writes.flush().catch(() => {});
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
    const key = digest(firstIdOf(task), "breakpoint", pass, place, step);
    if ((!before && !after) || journal.read(key)) return undefined;
    const where = before ? `before ${before}` : `after ${after}`;
    const text = `The graph stopped at a breakpoint, ${where}. Reply to go on, or say no to end the task.`;
    return questions.note({ question: { id: key, text }, via: "breakpoint", key, place });
  }
}

function namespaceOf({ configurable }: RunnableConfig): string {
  return configurable?.checkpoint_ns ?? "";
}
