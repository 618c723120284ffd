import { BradkError, isControlFlow } from "@bradk/core";
import { describeFailure, Silence, timedOut } from "./failure.js";

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8_000;
const MAX_RETRY_AFTER_MS = 60_000;

interface RetryOptions {
  maxRetries: number;
  signal: AbortSignal;
  /** False once text has gone to someone who cannot take it back. */
  canRestart(): boolean;
}

/**
 * Tries a call until it succeeds, cannot succeed, or has delivered text that a retry would repeat.
 * `correction` says what the model did wrong in an earlier try.
 */
export async function withRetries<Result>(
  attempt: (correction?: string) => Promise<Result>,
  { maxRetries, signal, canRestart }: RetryOptions,
): Promise<Result> {
  let correction: string | undefined;
  for (let retries = 0; ; retries++) {
    signal.throwIfAborted();
    try {
      return await attempt(correction);
    } catch (error) {
      signal.throwIfAborted();
      if (isControlFlow(error) || BradkError.is(error)) throw error;
      const failure = error instanceof Silence ? timedOut(error) : describeFailure(error);
      if (!failure.retry || !canRestart() || retries >= maxRetries) throw failure.error;
      correction ??= failure.correction;
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** retries, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
      // An abort ends the wait, and the top of the loop throws its reason.
      await wait(Math.min(failure.retryAfterMs ?? backoffMs, MAX_RETRY_AFTER_MS), signal);
    }
  }
}

/** Waits for `ms`, or until the signal aborts. It uses the global timer, so that users' fake timers apply. */
function wait(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, ms);
    signal.addEventListener("abort", finish);
  });
}
