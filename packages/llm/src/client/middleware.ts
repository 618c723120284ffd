import type { AIMessage, ToolCall, ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { ModelCallRequest } from "../call/request.js";

/** One call of a tool, as middleware sees it. */
export interface ToolCallRequest {
  toolCall: ToolCall & { id: string };
  tool: StructuredToolInterface;
}

/** Changes a request, calls `next` any number of times, and returns the result to use. */
export type Wrapper<Request, Result> = (
  request: Request,
  next: (request: Request) => Promise<Result>,
) => Result | Promise<Result>;

/**
 * Code around each model call and tool call. The first in a list is the outermost. It runs inside the call's step, so
 * what it returns is recorded, and it does not run again after a pause. An error that it throws fails the call.
 *
 * @example
 * const brief: Middleware = {
 *   wrapModelCall: (request, next) => next({ ...request, systemPrompt: `${request.systemPrompt}\nBe brief.` }),
 * };
 */
export interface Middleware {
  /** Its `next` includes retries, fallbacks and the fit to the context window. */
  wrapModelCall?: Wrapper<ModelCallRequest, AIMessage>;
  /** Used by `ReActLoop` and `Agent`. A tool that fails gives `next` a result whose `status` is `"error"`. */
  wrapToolCall?: Wrapper<ToolCallRequest, ToolMessage>;
  /**
   * Lets the model's text out as it arrives. By default it is held until `wrapModelCall` has returned, so that nobody
   * sees what a guard goes on to remove.
   */
  liveTokens?: boolean;
}
