import type { RunnableConfig } from "@langchain/core/runnables";
import { BaseCheckpointSaver, type CheckpointTuple } from "@langchain/langgraph";
import { replaceDefaultSerde } from "../codec/checkpoint-serde.js";
import { packCheckpoint, packWrites, unpackTuple } from "../codec/checkpoint-values.js";
import { ERROR } from "../langgraph/channels.js";
import type { Job } from "./job.js";
import type { Run } from "./run.js";

/** The arguments of a checkpointer's method. */
export type Arguments<Method extends "put" | "putWrites" | "list"> = Parameters<BaseCheckpointSaver[Method]>;
type SavedJob = Pick<Job, "task" | "checkpointer"> & Partial<Pick<Job, "threadId" | "durable" | "guard">>;

/**
 * The checkpointer that a run's graph sees.
 *
 * The graph's `thread_id` is the conversation, as its author expects, but its checkpoints are stored under the task.
 * So a failed or cancelled turn leaves no trace in the next, and a finished task's checkpoints can go. Without a
 * durable store, writes are held back and made only if the run pauses. Values are encoded here, so every store keeps
 * the same ones.
 */
export class TaskSaver extends BaseCheckpointSaver {
  readonly #job: SavedJob;
  readonly #run: Run | undefined;
  /** Each pass through the graph has checkpoints of its own. */
  readonly #prefix: string;

  /** There is no `run` when a task is only inspected. */
  constructor(job: SavedJob, run?: Run) {
    super(job.checkpointer.serde);
    this.#job = job;
    this.#run = run;
    this.#prefix = job.task.pause?.pass ? `pass${job.task.pause.pass}~` : "";
    replaceDefaultSerde(job.checkpointer);
  }

  override getNextVersion(current: number | undefined): number {
    return this.#job.checkpointer.getNextVersion(current);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const tuple = await this.#guard(() => this.#job.checkpointer.getTuple(this.#inward(config)));
    return tuple && this.#outwardTuple(tuple);
  }

  async *list(...[config, options]: Arguments<"list">): AsyncGenerator<CheckpointTuple> {
    const tuples = this.#job.checkpointer.list(this.#inward(config), options);
    for await (const tuple of tuples) yield this.#outwardTuple(tuple);
  }

  async put(...[config, checkpoint, metadata, versions]: Arguments<"put">): Promise<RunnableConfig> {
    const { checkpointer, durable } = this.#job;
    const changed = durable ? versions : undefined;
    await this.#write(() =>
      checkpointer.put(this.#inward(config), packCheckpoint(checkpoint, changed), metadata, versions),
    );
    const { thread_id, checkpoint_ns = "" } = config.configurable ?? {};
    return { configurable: { thread_id, checkpoint_ns, checkpoint_id: checkpoint.id } };
  }

  async putWrites(...[config, writes, ...rest]: Arguments<"putWrites">): Promise<void> {
    // LangGraph stores the message of a node that failed.
    const clean = writes.map((write) => (write[0] === ERROR && this.#run ? this.#run.redactor().value(write) : write));
    await this.#write(() => this.#job.checkpointer.putWrites(this.#inward(config), packWrites(clean), ...rest));
  }

  async deleteThread(): Promise<void> {
    await this.#guard(() => this.#job.checkpointer.deleteThread(this.#job.task.id));
  }

  /** Makes the writes that were held back. */
  async flush(): Promise<void> {
    for (const write of this.#run?.heldWrites.splice(0) ?? []) await this.#guard(write);
  }

  async #write(write: () => Promise<unknown>): Promise<void> {
    // A stopped node's error is not the task's, which another process may go on with.
    if (this.#run?.control.signal.aborted) return;
    if (this.#run && !this.#job.durable) this.#run.heldWrites.push(write);
    else await this.#guard(write);
  }

  #guard<T>(operation: () => Promise<T>): Promise<T> {
    return this.#job.guard?.(operation) ?? operation();
  }

  #inward({ configurable }: RunnableConfig): RunnableConfig {
    const checkpoint_ns = this.#prefix + (configurable?.checkpoint_ns ?? "");
    const checkpoint_id = configurable?.checkpoint_id;
    return { configurable: { thread_id: this.#job.task.id, checkpoint_ns, checkpoint_id } };
  }

  #outward({ configurable }: RunnableConfig): RunnableConfig {
    const checkpoint_ns = String(configurable?.checkpoint_ns ?? "").slice(this.#prefix.length);
    return { configurable: { ...configurable, thread_id: this.#job.threadId, checkpoint_ns } };
  }

  #outwardTuple(tuple: CheckpointTuple): CheckpointTuple {
    const parentConfig = tuple.parentConfig && this.#outward(tuple.parentConfig);
    return { ...unpackTuple(tuple), config: this.#outward(tuple.config), parentConfig };
  }
}
