import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { jsonReady } from "../json-ready.js";
import { withAmbientConfig } from "../langgraph/ambient-config.js";
import type { Run } from "./run.js";
import { firstIdOf } from "./task.js";
import { CALL_KEY, type EntryFields } from "./timeline.js";

/** See `RunContext.idempotencyKey`. */
export function idempotencyKeyOf(run: Run, config: LangGraphRunnableConfig): string {
  return digest(firstIdOf(run.task), run.journal.lastingPlaceOf(config), config.configurable?.[CALL_KEY]);
}

/**
 * Invokes a tool as an entry of the timeline, and with an idempotency key of its own, made from its place, its name and its arguments. Equal calls in one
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
  const inCall = (given: RunnableConfig) => ({
    ...given,
    configurable: { ...given.configurable, [CALL_KEY]: id },
    metadata: { ...given.metadata, [CALL_KEY]: id },
  });
  const approvals = run.actions.takeApprovals(outer, name, args);
  const entry: EntryFields = { kind: "tool", name, parent: run.timeline.parentAt(outer), input: args };
  if (approvals.length > 0) entry.approvals = approvals;
  const work = () => withAmbientConfig(inCall(outer), () => invoke(config?.configurable ? inCall(config) : config));
  try {
    return await run.timeline.span(id, entry, work, (result) => endOfCall(run.untracked.omitFromResult(outer, result)));
  } catch (error) {
    counts.delete(id);
    throw error;
  }
}

function endOfCall(result: unknown): EntryFields {
  if (!ToolMessage.isInstance(result)) return { output: result };
  return result.status === "error"
    ? { status: "failed", error: { message: result.text.slice(0, 4000) } }
    : { output: result.content };
}

/** Code may give a tool what JSON cannot hold. Such calls are told apart by their order alone. */
function textOf(args: unknown): string | undefined {
  try {
    return JSON.stringify(jsonReady(args));
  } catch {
    return undefined;
  }
}
