import { randomUUID } from "node:crypto";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import { activeRun } from "./current-run.js";

/**
 * Makes a model call that is held to the run's budget, billed and reported. If it fails, what it had told `onUsage` is
 * billed. Outside a run it is only made.
 */
export async function observeModelCall(
  model: { name: string; provider?: string; input: BaseMessage[] },
  call: (onUsage: (usage: AIMessage["usage_metadata"]) => void) => Promise<AIMessage>,
): Promise<AIMessage> {
  const active = activeRun();
  if (!active) return call(() => {});
  const { observer, output } = active.run;
  const id = randomUUID();
  await observer.startModel({ ...model, id, parentId: output.activityAt(active.config) });
  let spent: AIMessage["usage_metadata"];
  try {
    const reply = await call((usage) => {
      spent = usage;
    });
    output.finish(id, { output: reply, usage: observer.charge(id, reply.usage_metadata) });
    return reply;
  } catch (error) {
    observer.charge(id, spent);
    output.fail(id, error);
    throw error;
  }
}
