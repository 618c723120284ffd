import { BradkError } from "@bradk/core";
import { AIMessage } from "@langchain/core/messages";
import type { ModelCallRequest } from "../call/request.js";
import type { Middleware } from "./middleware.js";

/** Makes a model call. */
export type Send = (request: ModelCallRequest) => Promise<AIMessage>;

/** `send` inside each `wrapModelCall`, with the first outermost. */
export function throughMiddleware(middleware: readonly Middleware[], send: Send): Send {
  return middleware.reduceRight<Send>((next, layer) => {
    if (!layer.wrapModelCall) return next;
    return async (request) => {
      const reply = await layer.wrapModelCall?.(request, (changed = request) => next(changed));
      if (AIMessage.isInstance(reply)) return reply;
      const fix = "Return what next(request) gave, or a new AIMessage.";
      throw new BradkError("invalid_graph", `A middleware's wrapModelCall returned no message. ${fix}`);
    };
  }, send);
}
