import { type Runnable, type RunnableConfig, RunnableSequence } from "@langchain/core/runnables";
import { unlessAborted } from "../net/signals.js";
import { soleHandler } from "./callback-handlers.js";

/**
 * Runs one task of a node: its code, and then its edges. LangGraph makes them a traced chain, which costs more than
 * most nodes do. While no handler wants to hear of nodes, they are called one after another instead.
 */
export function invokeTask(task: Pick<Runnable, "invoke">, input: unknown, config: RunnableConfig): Promise<unknown> {
  const { runName: _name, runId: _id, ...inner } = config;
  const manager = Array.isArray(inner.callbacks) ? undefined : inner.callbacks;
  const isUnheard = soleHandler(manager)?.tracesNodes === false;
  if (!manager || !isUnheard || !(task instanceof RunnableSequence)) return task.invoke(input, config);
  manager.tags = [...manager.inheritableTags]; // the others were meant for the chain
  return invokeSteps(task.steps, input, inner);
}

async function invokeSteps([code, ...edges]: Runnable[], input: unknown, config: RunnableConfig): Promise<unknown> {
  const { signal } = config;
  const result = code?.invoke(input, config);
  let value = await (result && signal ? unlessAborted(result, signal) : result);
  for (const edge of edges) {
    signal?.throwIfAborted();
    value = await edge.invoke(value, config);
  }
  return value;
}
