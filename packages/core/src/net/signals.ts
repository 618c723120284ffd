/** Node fires a timer of more than about 24.8 days at once, so longer waits are cut to this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Settles like `work`, or rejects with the signal's reason as soon as it aborts. `work` itself is not stopped. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener("abort", onAbort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}

/** Waits for `ms`, or rejects with the signal's reason. It uses the global timer, so that users' fake timers apply. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, Math.min(ms, LONGEST_TIMER_MS));
  });
  return unlessAborted(elapsed, signal).finally(() => clearTimeout(timer));
}
