import type { CheckpointTuple } from "@langchain/langgraph";
import { invalidGraph } from "../errors.js";
import { arrivals, joinIn } from "./pending-work.js";
import type { PregelGraph, PregelNode } from "./pregel-graph.js";

/** Where a graph's nodes keep their renames, so that every copy of this package finds them. */
const RENAMES = Symbol.for("bradk.renames");

/**
 * Adds each node again under the names in its `metadata.formerly`. No edge leads there, so only a task that was stored
 * at such a name runs it. That task finds its journal, its answers and its subgraphs' checkpoints where it left them.
 * Returns the current name for each former one.
 */
export function addFormerNames(graph: PregelGraph): Map<string, string> {
  const known: Map<string, string> | undefined = Reflect.get(graph.nodes, RENAMES);
  if (known) return known;
  const added = new Map<string, string>();
  for (const [name, node] of Object.entries(graph.nodes)) {
    for (const former of formerNames(name, node)) {
      if (Object.hasOwn(graph.nodes, former)) {
        const problem = `The node "${name}" was formerly "${former}", but another node has or had that name.`;
        throw invalidGraph(`${problem} An open task could belong to either.`);
      }
      const triggers = node.triggers.map((trigger) => {
        const own = trigger.slice(0, -name.length) + former;
        graph.channels[own] = graph.channels[trigger];
        graph.triggerToNodes[own] = [former];
        return own;
      });
      graph.nodes[former] = Object.assign(Object.create(Object.getPrototypeOf(node)), node, { triggers });
      added.set(former, name);
    }
  }
  Object.defineProperty(graph.nodes, RENAMES, { value: added });
  return added;
}

function formerNames(name: string, { metadata }: PregelNode): string[] {
  const names = [metadata?.formerly ?? []].flat();
  if (names.every((former) => typeof former === "string")) return names;
  throw invalidGraph(`The node "${name}" has a formerly that is not a list of names.`);
}

/** The checkpoint with its joins under the current names, which is where the nodes that are still to arrive write. */
export function withRenamedJoins(graph: PregelGraph, tuple: CheckpointTuple): CheckpointTuple {
  const renamed = addFormerNames(graph);
  if (renamed.size === 0) return tuple;
  const { checkpoint, pendingWrites } = tuple;
  const currentName = (name: string) => renamed.get(name) ?? name;
  const channelOf = (channel: string) => {
    const join = joinIn(channel);
    if (!join) return channel;
    // A node that has started keeps the name that it started under.
    const hasStarted = arrivals(checkpoint.channel_values[channel]).length === join.sources.length;
    return `join:${join.sources.map(currentName).join("+")}:${hasStarted ? join.target : currentName(join.target)}`;
  };
  const namesIn = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(namesIn) : typeof value === "string" ? currentName(value) : value;
  const current = ([channel, value]: [string, unknown]): [string, unknown] =>
    joinIn(channel) ? [channelOf(channel), namesIn(value)] : [channel, value];
  const versions = Object.entries(checkpoint.channel_versions);
  return {
    ...tuple,
    checkpoint: {
      ...checkpoint,
      channel_values: Object.fromEntries(Object.entries(checkpoint.channel_values).map(current)),
      channel_versions: Object.fromEntries(versions.map(([channel, version]) => [channelOf(channel), version])),
    },
    pendingWrites: pendingWrites?.map(([task, ...write]) => [task, ...current(write)]),
  };
}
