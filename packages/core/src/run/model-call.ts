import { randomUUID } from "node:crypto";
import { CallbackManager } from "@langchain/core/callbacks/manager";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import { activeRun } from "./current-run.js";

/**
 * Makes a model call that is billed and reported, without the cost of LangChain's `invoke`. Returns undefined, and calls
 * nothing, outside a run or when someone else listens through LangChain's callbacks.
 */
export function observedModelCall(
  model: { name: string; provider: string; input: BaseMessage[] },
  call: () => Promise<AIMessage>,
): Promise<AIMessage> | undefined {
  const active = activeRun();
  if (!active) return undefined;
  const { observer } = active.run;
  // This adds the handlers that the environment asks for, such as LangSmith's.
  const { handlers = [] } = CallbackManager._configureSync(active.config.callbacks) ?? {};
  if (handlers.length !== 1 || handlers[0] !== observer) return undefined;
  const id = randomUUID();
  return observer.startModel({ ...model, id, parentId: observer.activityAt(active.config) }).then(async () => {
    try {
      const reply = await call();
      if (!reply.id) reply._updateId(`run-${id}`);
      observer.endModel(id, reply);
      return reply;
    } catch (error) {
      observer.handleLLMError(error, id);
      throw error;
    }
  });
}
