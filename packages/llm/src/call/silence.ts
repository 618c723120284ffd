import { endlessReply, Silence } from "./failure.js";
import { followSignals } from "./follow-signals.js";

/** A reply may take this long, or five time-outs if that is longer. */
const REPLY_LIMIT_MS = 600_000;

/** Runs an attempt until it settles, `outer` aborts, or it has not called `onAlive` for `timeoutMs`. */
export async function untilSilent<Result>(
  attempt: (signal: AbortSignal, onAlive: () => void) => Promise<Result>,
  outer: AbortSignal,
  timeoutMs: number,
): Promise<Result> {
  outer.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const release = followSignals(controller, [outer]);
  const timer = setTimeout(() => controller.abort(new Silence(timeoutMs)), timeoutMs);
  const limitMs = Math.max(REPLY_LIMIT_MS, 5 * timeoutMs);
  const deadline = performance.now() + limitMs;
  const onAlive = () => {
    if (performance.now() > deadline) controller.abort(endlessReply(limitMs));
    else if (!signal.aborted) timer.refresh();
  };
  try {
    // A race, because a model may ignore its signal.
    return await new Promise<Result>((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      attempt(signal, onAlive).then(resolve, reject);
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
