import { currentRun } from "@bradk/core";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import type { ToolLoopOptions } from "../loop/tool-loop.js";
import type { AgentCallbacks } from "./agent-options.js";

/** A callback's error must not lose the result of a tool that has already run. */
function notify(name: keyof AgentCallbacks, call: () => unknown): void {
  const logger = currentRun()?.logger;
  (async () => call())().catch((err) => logger?.error({ err }, `The agent's ${name} callback failed.`));
}

/** The user's callbacks as the loop's. */
export function loopListeners(
  callbacks: AgentCallbacks = {},
): Pick<ToolLoopOptions, "onMessage" | "onToken" | "onRestart"> {
  return {
    onToken: callbacks.onToken && ((text) => notify("onToken", () => callbacks.onToken?.(text))),
    onRestart: () => notify("onRestart", () => callbacks.onRestart?.()),
    onMessage: (message) => {
      notify("onMessage", () => callbacks.onMessage?.(message));
      if (ToolMessage.isInstance(message)) notify("onToolResult", () => callbacks.onToolResult?.(message));
      if (!AIMessage.isInstance(message)) return;
      for (const call of message.tool_calls ?? []) notify("onToolCall", () => callbacks.onToolCall?.(call));
    },
  };
}
