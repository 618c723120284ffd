// How a checkpoint, or one pending write of it, is kept among its task's steps. This is part of the stored format.
import type { Checkpoint, CheckpointMetadata } from "@langchain/langgraph";

/** The first line of an entry. Each further line is the serialized value of one of `channels`. */
export interface EntryHeader {
  /** Each pass through the graph has checkpoints of its own. */
  pass: number;
  ns: string;
  /** The checkpoint's. */
  id: string;
  channels: string[];
  saved?: { checkpoint: Omit<Checkpoint, "channel_values">; metadata: CheckpointMetadata; parentId?: string };
  write?: { path: string; taskId: string; index: number };
}

/** Starts the key of each such entry. */
export const CHECKPOINT_KEY = "checkpoint ";

export const entryKey = ({ id, write }: Pick<EntryHeader, "id" | "write">): string =>
  CHECKPOINT_KEY + (write ? `${id} ${write.taskId} ${write.index}` : id);

export const entryText = ({ pass, ns, id, channels, saved, write }: EntryHeader, values: string[]): string =>
  [JSON.stringify({ pass, ns, id, channels, saved, write }), ...values].join("\n");
