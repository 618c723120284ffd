// A store's checkpointer is handed each value as plain JSON, in which its serializer finds nothing to change or revive.

import type { BaseCheckpointSaver, Checkpoint, CheckpointTuple } from "@langchain/langgraph";
import { CONTENTS } from "../langgraph/channels.js";
import { decode } from "./decode.js";
import { encode } from "./encode.js";

type Writes = Parameters<BaseCheckpointSaver["putWrites"]>[1];

/** Part of the stored format. A value without it is of format 1. */
const KEY = "bradk:data";

function pack(channel: string, value: unknown): object {
  const subject = CONTENTS.get(channel);
  return { [KEY]: subject ? encode(value, subject) : encode(value, "The state", [channel]) };
}

/** Whether this is a channel's value in format 2. */
export function isPacked(stored: unknown): stored is { [KEY]: unknown } {
  return typeof stored === "object" && stored !== null && KEY in stored;
}

function unpack(stored: unknown): unknown {
  return isPacked(stored) ? decode(stored[KEY]) : stored;
}

/** A checkpoint as it is stored. With `changed`, any other channel is encoded only if the store does write it. */
export function packCheckpoint(checkpoint: Checkpoint, changed?: object): Checkpoint {
  const values = Object.entries(checkpoint.channel_values).map(([channel, value]) => [
    channel,
    !changed || channel in changed ? pack(channel, value) : { toJSON: () => pack(channel, value) },
  ]);
  return { ...checkpoint, channel_values: Object.fromEntries(values) };
}

/** A task's writes as they are stored. */
export function packWrites(writes: Writes): Writes {
  return writes.map(([channel, value]) => [channel, pack(channel, value)]);
}

/** A stored checkpoint and its writes, with the values that were packed. */
export function unpackTuple(tuple: CheckpointTuple): CheckpointTuple {
  const values = Object.entries(tuple.checkpoint.channel_values).map(([channel, value]) => [channel, unpack(value)]);
  return {
    ...tuple,
    checkpoint: { ...tuple.checkpoint, channel_values: Object.fromEntries(values) },
    pendingWrites: tuple.pendingWrites?.map(([task, channel, value]) => [task, channel, unpack(value)]),
  };
}
