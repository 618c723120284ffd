// What a checkpoint has yet to run, read from the names that LangGraph gives a StateGraph's channels.

import type { Checkpoint, CheckpointTuple } from "@langchain/langgraph";
import { graphChanged } from "../errors.js";
import { SENDS, TRIGGER } from "./channels.js";
import type { PregelGraph } from "./pregel-graph.js";

const JOIN = /^join:(.+):([^:]+)$/;

/** The nodes that a join waits for, and the one that it starts. */
export function joinIn(channel: string): { sources: string[]; target: string } | undefined {
  const [, sources, target] = JOIN.exec(channel) ?? [];
  return sources && target ? { sources: sources.split("+"), target } : undefined;
}

/** The sources that have reached a join, from its stored value or from a write to it. */
export function arrivals(value: unknown): string[] {
  return [value].flat(2).filter((item) => typeof item === "string");
}

function sentTo(value: unknown): string[] {
  return [value].flat(2).flatMap((send) => Object(send).node ?? []);
}

/** The nodes that the checkpoint's next step runs. */
export function nextNodes({ channel_values: values }: Checkpoint): string[] {
  return Object.entries(values).flatMap(([channel, value]) => {
    if (channel === SENDS) return sentTo(value);
    // A deferred node's channel ends with whether its time has come.
    if (value === undefined || (Array.isArray(value) && value.at(-1) === false)) return [];
    if (channel.startsWith(TRIGGER)) return channel.slice(TRIGGER.length);
    const join = joinIn(channel);
    return join && arrivals(value).length === join.sources.length ? join.target : [];
  });
}

/** Whether no node can run after this checkpoint. It errs towards false. */
export function isLast(graph: PregelGraph, { channel_values: values }: Checkpoint): boolean {
  return sentTo(values[SENDS] ?? []).length === 0 && !Object.keys(values).some((name) => name in graph.triggerToNodes);
}

/** Whether a delta channel is rebuilt from the writes of the checkpoints before this one. */
export function needsAncestors(graph: PregelGraph, { channel_values: values }: Checkpoint): boolean {
  const isDelta = (name: string) => Object(graph.channels[name]).lc_graph_name === "DeltaChannel";
  return Object.keys(graph.channels).some((name) => isDelta(name) && !(name in values));
}

/** Throws for work that the graph has no node for. LangGraph would drop it in silence. */
export function checkPendingWork(graph: PregelGraph, { checkpoint, pendingWrites = [] }: CheckpointTuple): void {
  const stored = Object.entries(checkpoint.channel_values).filter(([, value]) => value !== undefined);
  for (const [channel, value] of [...stored, ...pendingWrites.map(([, ...write]) => write)]) {
    const join = arrivals(value).length > 0 ? joinIn(channel) : undefined;
    const nodes = join ? [join.target, ...join.sources] : channel === SENDS ? sentTo(value) : [];
    if (channel.startsWith(TRIGGER)) nodes.push(channel.slice(TRIGGER.length));
    const gone = nodes.find((node) => !Object.hasOwn(graph.nodes, node));
    if (gone) {
      const fix = `give the node that took its place the option { metadata: { formerly: ["${gone}"] } }`;
      throw graphChanged(`the task is at the node "${gone}", which the graph no longer has`, fix);
    }
    if (join && !Object.hasOwn(graph.channels, channel)) {
      const problem = `"${join.target}" waits for ${join.sources.join(" and ")}, which the graph no longer joins there`;
      throw graphChanged(problem, "keep that edge until the task has ended");
    }
  }
  for (const [channel, value] of stored) {
    const node = channel.startsWith(TRIGGER)
      ? channel.slice(TRIGGER.length)
      : arrivals(value)[0] && joinIn(channel)?.target;
    const wasDeferred = Array.isArray(value) && typeof value.at(-1) === "boolean";
    if (node && wasDeferred !== "finished" in Object(graph.channels[channel])) {
      const fix = "change it once the task has ended";
      throw graphChanged(`the task is at the node "${node}", whose defer has changed`, fix);
    }
  }
}

/** The channels of a graph's joins. */
export function joinsOf(graph: PregelGraph): string[] {
  return Object.keys(graph.channels).filter(joinIn);
}

/**
 * Throws for a join that is not among the `earlier` ones, and that the task is inside. It missed the sources that
 * have finished, so its target would never run. `currentName` gives a node's present name.
 */
export function checkNewJoins(
  graph: PregelGraph,
  { checkpoint, pendingWrites = [] }: CheckpointTuple,
  earlier: string[],
  currentName: (node: string) => string,
): void {
  const nodesOf = (channel: string) => {
    const { sources = [], target = "" } = joinIn(channel) ?? {};
    return [target, ...sources].map(currentName);
  };
  const known = new Set(earlier.map((channel) => nodesOf(channel).join(":")));
  const ran = Object.keys(checkpoint.versions_seen).map(currentName);
  const next = nextNodes(checkpoint).map(currentName);
  // A write does not name its node, so any node of this step may be the one that has finished.
  const someFinished = pendingWrites.some(([, channel]) => !/^__(interrupt|resume|error|return)/.test(channel));
  for (const [target = "", ...sources] of joinsOf(graph).map(nodesOf)) {
    if (known.has([target, ...sources].join(":")) || next.includes(target)) continue;
    const hasMissed = sources.some((node) => (next.includes(node) ? someFinished : ran.includes(node)));
    if (hasMissed && sources.some((node) => next.includes(node) || !ran.includes(node))) {
      const problem = `"${target}" now waits for ${sources.join(" and ")}, of which one has finished already`;
      throw graphChanged(problem, "add that edge once the task has ended");
    }
  }
}
