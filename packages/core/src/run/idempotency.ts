import type { RunnableConfig } from "@langchain/core/runnables";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { jsonReady } from "../json-ready.js";
import { withAmbientConfig } from "../langgraph/ambient-config.js";
import type { Run } from "./run.js";

/** The key in `configurable` that names the tool call which the code is inside. */
const CALL_KEY = "__bradk_call";

/** See `RunContext.idempotencyKey`. */
export function idempotencyKeyOf(run: Run, config: LangGraphRunnableConfig): string {
  return digest(run.task.id, run.journal.lastingPlaceOf(config), config.configurable?.[CALL_KEY]);
}

/**
 * Invokes a tool with an idempotency key of its own, made from its place, its name and its arguments. Equal calls in one
 * place are numbered, and one that throws leaves its number to the next, which is taken for another try.
 */
export async function asToolCall<T>(
  { run, config: outer }: { run: Run; config: LangGraphRunnableConfig },
  call: { name: string; input: unknown; config: RunnableConfig | undefined },
  invoke: (config: RunnableConfig | undefined) => Promise<T>,
): Promise<T> {
  const { name, input, config } = call;
  // A model that is asked again gives the same call a new id.
  const args = Object(input).type === "tool_call" ? Object(input).args : input;
  const base = digest(idempotencyKeyOf(run, outer), name, textOf(args));
  const { counts } = run.journal.scopeOf(outer);
  let number = 0;
  while (counts.has(`${base} ${number}`)) number++;
  const id = `${base} ${number}`;
  counts.set(id, 1);
  const inCall = (given: RunnableConfig) => ({ ...given, configurable: { ...given.configurable, [CALL_KEY]: id } });
  try {
    return await withAmbientConfig(inCall(outer), () => invoke(config?.configurable ? inCall(config) : config));
  } catch (error) {
    counts.delete(id);
    throw error;
  }
}

/** Code may give a tool what JSON cannot hold. Such calls are told apart by their order alone. */
function textOf(args: unknown): string | undefined {
  try {
    return JSON.stringify(jsonReady(args));
  } catch {
    return undefined;
  }
}
