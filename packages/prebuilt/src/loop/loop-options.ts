import { BradkError } from "@bradk/core";
import { checkMiddleware } from "@bradk/core/calls";
import type { Middleware } from "@bradk/llm";

/** The bounds of a tool loop, and how it runs its calls. */
export interface LoopLimits {
  /** After this many calls in one turn, failed ones included, the model must answer with what it has. Default 25. */
  maxToolCalls?: number;
  /**
   * The most messages that are sent to the model and kept for the next turn. The oldest turns go first, each as a
   * whole, and the current turn is never cut. Unlimited by default.
   */
  maxHistoryMessages?: number;
  /** How the calls of one reply run: side by side, which is the default, or one at a time in the model's order. */
  toolCallPolicy?: "parallel" | "sequential";
  /**
   * When a tool call has failed and none has succeeded, the model's answer is not used, and the loop throws a
   * `tool_error`. A call that a person refused is no failure. Default false.
   */
  failIfAllToolsFail?: boolean;
}

/** The limits with their defaults, and the middleware that runs outside the client's own. */
export type LoopSettings = Required<LoopLimits> & { middleware: readonly Middleware[] };

/** Throws for a limit or a middleware that makes no sense. */
export function loopSettings(owner: string, limits: LoopLimits, middleware?: readonly Middleware[]): LoopSettings {
  const { maxToolCalls = 25, maxHistoryMessages = Infinity, toolCallPolicy = "parallel" } = limits;
  const check = (name: string, value: number, least: number) => {
    if (value === Infinity || (Number.isInteger(value) && value >= least)) return value;
    throw new BradkError("invalid_graph", `${owner}: ${name} is ${value}. Give a whole number, ${least} or more.`);
  };
  if (toolCallPolicy !== "parallel" && toolCallPolicy !== "sequential") {
    const fix = 'Give "parallel" or "sequential".';
    throw new BradkError("invalid_graph", `${owner}: toolCallPolicy is ${JSON.stringify(toolCallPolicy)}. ${fix}`);
  }
  return {
    maxToolCalls: check("maxToolCalls", maxToolCalls, 0),
    maxHistoryMessages: check("maxHistoryMessages", maxHistoryMessages, 1),
    toolCallPolicy,
    failIfAllToolsFail: Boolean(limits.failIfAllToolsFail),
    middleware: checkMiddleware(middleware),
  };
}
