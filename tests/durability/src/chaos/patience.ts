import { setTimeout as delay } from "node:timers/promises";

/** The pause between a caller's requests. */
export const POLL_MS = 500;
const REQUEST_TIMEOUT_MS = 5000;

/** Waits until `condition` holds, for at most `limitMs`. */
export async function until(condition: () => unknown, limitMs = Infinity): Promise<void> {
  for (const deadline = Date.now() + limitMs; !condition() && Date.now() < deadline; ) await delay(10);
}

/** One try of a request. Undefined if it fails, or meets a frozen replica, which answers nothing. */
export function attempt<T>(request: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
  const timeout = delay(2 * REQUEST_TIMEOUT_MS, undefined, { ref: false });
  return Promise.race([request(AbortSignal.timeout(REQUEST_TIMEOUT_MS)).catch(() => undefined), timeout]);
}

/** Tries a request until it gives something. Undefined if the run gives up first. */
export async function persist<T>(request: (signal: AbortSignal) => Promise<T | undefined>, giveUp: AbortSignal) {
  while (!giveUp.aborted) {
    const result = await attempt(request);
    if (result !== undefined) return result;
    await delay(POLL_MS);
  }
  return undefined;
}
