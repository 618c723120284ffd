import { randomUUID } from "node:crypto";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import { activeRun } from "./current-run.js";

/**
 * Makes a model call that is held to the run's budget, billed and reported. If it fails, what it had told `onUsage` is
 * billed. Outside a run it is only made.
 */
export async function observeModelCall(
  { tools, ...model }: { name: string; provider?: string; input: BaseMessage[]; tools?: () => string[] },
  call: (onUsage: (usage: AIMessage["usage_metadata"]) => void) => Promise<AIMessage>,
): Promise<AIMessage> {
  const active = activeRun();
  if (!active) return call(() => {});
  const { observer, output, timeline } = active.run;
  const id = randomUUID();
  await observer.startModel(
    { ...model, id, parentId: output.activityAt(active.config) },
    timeline.parentAt(active.config),
  );
  if (tools && timeline.keepsContent) timeline.set(id, { tools: tools() });
  let spent: AIMessage["usage_metadata"];
  try {
    const reply = await call((usage) => {
      spent = usage;
    });
    observer.endModel(id, reply);
    return reply;
  } catch (error) {
    observer.failModel(id, error, spent);
    throw error;
  }
}
