import { Command, isCommand, type LangGraphRunnableConfig, Overwrite } from "@langchain/langgraph";
import { nodeOf } from "../langgraph/pregel-config.js";
import { runIn } from "../run/current-run.js";
import type { Values } from "../run/program.js";

type Node = (state: Values, config: LangGraphRunnableConfig) => unknown;

/** Starts a node once the run has reported and checked the state before it, which reaches the run in microtasks. */
export function afterLastState(node: Node): Node {
  return async (state, config) => {
    await new Promise((drained) => process.nextTick(drained));
    runIn(config)?.control.signal.throwIfAborted(); // that state may have been refused
    return node(state, config);
  };
}

/**
 * Lets a node return its whole state, as Python's do. What it hands back untouched is no update: a reducer would add
 * it to itself. `reduced` names the fields that have one.
 */
export function withoutUntouched(node: Node, reduced: readonly string[]): Node {
  return async (state, config) => {
    // What `Send` gave a node is not the graph's state.
    if (nodeOf(config).sent !== undefined) return node(state, config);
    const before = Object.entries(state).map(([field, value]) => ({ field, value, items: itemsOf(value) }));
    const trimmed = (given: unknown) => {
      if (typeof given !== "object" || given === null || Object.getPrototypeOf(given) !== Object.prototype)
        return given;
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
