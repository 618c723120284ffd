import { BradkError } from "@bradk/core";

/** How long a call may take, and how often it is tried. */
export interface CallLimits {
  /** The longest that the model may send nothing at all. Default 120,000. */
  timeoutMs?: number;
  /** Further attempts after a failure that may pass. Default 2. */
  maxRetries?: number;
}

/** Longer timers overflow in Node, and fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Checks the limits and fills in their defaults. */
export function resolveLimits({ timeoutMs = 120_000, maxRetries = 2 }: CallLimits): Required<CallLimits> {
  if (!(timeoutMs > 0)) {
    throw new BradkError("model_config", `The model's time-out is ${timeoutMs} ms. Give a number above 0.`);
  }
  if (!Number.isInteger(maxRetries) || maxRetries < 0) {
    throw new BradkError("model_config", `The model's maxRetries is ${maxRetries}. Give a whole number, 0 or more.`);
  }
  return { timeoutMs: Math.min(timeoutMs, MAX_TIMER_MS), maxRetries };
}
