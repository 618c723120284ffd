import { type BaseCheckpointSaver, emptyCheckpoint } from "@langchain/langgraph";
import { isLasting } from "../langgraph/channels.js";
import type { Job } from "./job.js";
import type { Values } from "./program.js";

function threadOf({ threadId }: Job) {
  return { configurable: { thread_id: threadId, checkpoint_ns: "" } };
}

/** The state that a graph's own checkpointer has for the conversation. */
export async function readOwn(saver: BaseCheckpointSaver, job: Job): Promise<Values | undefined> {
  const values = (await saver.get(threadOf(job)))?.channel_values;
  return values && Object.fromEntries(Object.entries(values).filter(([name]) => isLasting(name)));
}

/** Adds a finished turn's state to a graph's own checkpointer, where the graph's `getState` finds it. */
export async function writeOwn(saver: BaseCheckpointSaver, job: Job, values: Values): Promise<void> {
  const last = await saver.getTuple(threadOf(job));
  const before = last?.checkpoint.channel_versions ?? {};
  // A saver's versions are of its own type, which it takes back.
  const next = (field: string) => saver.getNextVersion(before[field] as number | undefined);
  const versions = Object.fromEntries(Object.keys(values).map((field) => [field, next(field)]));
  const checkpoint = { ...emptyCheckpoint(), channel_values: values, channel_versions: versions };
  const metadata = { source: "update" as const, step: (last?.metadata?.step ?? -1) + 1, parents: {} };
  await saver.put(last?.config ?? threadOf(job), checkpoint, metadata, versions);
}
