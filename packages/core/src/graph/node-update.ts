import { Command, isCommand, type LangGraphRunnableConfig, Overwrite } from "@langchain/langgraph";
import { nodeOf } from "../langgraph/pregel-config.js";
import { runIn } from "../run/current-run.js";
import type { Values } from "../run/program.js";
import { isPlain } from "./stored-state.js";

type Node = (state: Values, config: LangGraphRunnableConfig) => unknown;

/**
 * A node of an `AgentGraph`. It may return its whole state, as Python's do, so what it hands back untouched is no
 * update: a reducer would add it to itself. `reduced` names the fields that have one.
 */
export function stateNode(node: Node, reduced: readonly string[]): Node {
  return async (state, config) => {
    // The run first has to report and check the state before this node, which reaches it in microtasks.
    await new Promise((drained) => process.nextTick(drained));
    runIn(config)?.control.signal.throwIfAborted(); // that state may have been refused
    // What `Send` gave a node is not the graph's state.
    if (nodeOf(config).sent !== undefined) return node(state, config);
    const before = Object.entries(state).map(([field, value]) => ({ field, value, items: itemsOf(value) }));
    const trimmed = (given: unknown) => {
      if (!isPlain(given)) return given;
      const update: Values = { ...given };
      const same = before.filter(({ field, value }) => field in update && update[field] === value);
      // A number that equals the total may be meant for its reducer, unless the whole state came back with it.
      const isWhole =
        before.every(({ field }) => field in update) && same.some(({ field }) => !reduced.includes(field));
      for (const { field, value, items } of same) {
        if (!items && !isWhole) continue;
        const now = itemsOf(value);
        if (items?.length === now?.length && !now?.some((item, index) => !Object.is(item, items?.[index])))
          delete update[field];
        else if (reduced.includes(field)) update[field] = new Overwrite(value);
      }
      return update;
    };
    const result = await node(state, config);
    if (!isCommand(result)) return trimmed(result);
    return result.graph ? result : new Command({ ...result, update: Object(trimmed(result.update)) });
  };
}

/** What a list or an object holds, to tell whether it was changed in place. */
function itemsOf(value: unknown): unknown[] | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  return value instanceof Map || value instanceof Set ? [...value.entries()].flat() : Object.values(value);
}
