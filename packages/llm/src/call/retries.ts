import { BradkError } from "@bradk/core";
import { isControlFlow } from "@bradk/core/internal";
import type { CallLimits } from "../config/call-limits.js";
import { describeFailure, endlessReply, timedOut } from "./failure.js";
import { followSignals } from "./follow-signals.js";

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8_000;
const MAX_RETRY_AFTER_MS = 60_000;
/** A stream may last this long, or five time-outs if that is longer. */
const STREAM_LIMIT_MS = 600_000;

/**
 * One try at a call. It reports each chunk's text, even when empty, to show that the stream is alive.
 * `correction` says what the model did wrong in an earlier try.
 */
export type Attempt<Result> = (
  signal: AbortSignal,
  onChunk: (text: string) => void,
  correction?: string,
) => Promise<Result>;

interface RetryOptions extends Required<CallLimits> {
  signals: (AbortSignal | undefined)[];
  onText?: (text: string) => void;
}

/** Tries a call until it succeeds, cannot succeed, or has streamed text that a retry would repeat. */
export async function withRetries<Result>(attempt: Attempt<Result>, options: RetryOptions): Promise<Result> {
  const { timeoutMs, maxRetries, onText } = options;
  const call = new AbortController();
  const release = followSignals(call, options.signals);
  let streamed = false;
  let correction: string | undefined;
  const onChunk = (text: string) => {
    if (!text || !onText) return;
    streamed = true;
    try {
      onText(text);
    } catch (error) {
      // The caller's own error, which must not pass for the model's.
      call.abort(error);
    }
  };

  try {
    for (let retries = 0; ; retries++) {
      call.signal.throwIfAborted();
      try {
        return await withTimeout(
          (signal, report) => attempt(signal, report, correction),
          call.signal,
          timeoutMs,
          onChunk,
        );
      } catch (error) {
        call.signal.throwIfAborted();
        if (isControlFlow(error) || BradkError.is(error)) throw error;
        const failure = error instanceof Silence ? timedOut(timeoutMs) : describeFailure(error);
        if (!failure.retry || streamed || retries >= maxRetries) throw failure.error;
        correction ??= failure.correction;
        const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** retries, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
        const waitMs = Math.min(failure.retryAfterMs ?? backoffMs, MAX_RETRY_AFTER_MS);
        // An abort ends the wait, and the top of the loop throws its reason.
        await wait(waitMs, call.signal);
      }
    }
  } finally {
    release();
  }
}

class Silence extends Error {}

async function withTimeout<Result>(
  attempt: Attempt<Result>,
  outer: AbortSignal,
  timeoutMs: number,
  onChunk: (text: string) => void,
): Promise<Result> {
  const controller = new AbortController();
  const { signal } = controller;
  const release = followSignals(controller, [outer]);
  const timer = setTimeout(() => controller.abort(new Silence()), timeoutMs);
  const limitMs = Math.max(STREAM_LIMIT_MS, 5 * timeoutMs);
  const deadline = performance.now() + limitMs;
  try {
    // A race, because a model may ignore its signal.
    return await new Promise<Result>((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      attempt(signal, (text) => {
        if (signal.aborted) return;
        if (performance.now() > deadline) return controller.abort(endlessReply(limitMs));
        timer.refresh();
        onChunk(text);
      }).then(resolve, reject);
    });
  } catch (error) {
    // A reply that failed part-way may still hold its socket.
    controller.abort(error);
    throw error;
  } finally {
    clearTimeout(timer);
    release();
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
