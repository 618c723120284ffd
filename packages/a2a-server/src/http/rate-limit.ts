import { RetryLater } from "./refusal.js";

const MINUTE_MS = 60_000;

/**
 * Counts each key's requests in a window of a minute. All windows end together, which bounds its memory. `onReached` is
 * called for a key's first refusal in a window.
 */
export function rateLimit(
  perMinute: number,
  problem = `Too many requests (requests-per-minute is ${perMinute}).`,
  onReached?: (key: string) => void,
): (key: string) => void {
  const counts = new Map<string, number>();
  let endsAt = 0;
  return (key) => {
    const now = performance.now();
    if (now >= endsAt) {
      counts.clear();
      endsAt = now + MINUTE_MS;
    }
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    if (count <= perMinute) return;
    if (count === perMinute + 1) onReached?.(key);
    const seconds = Math.ceil((endsAt - now) / 1000);
    throw new RetryLater("rate_limited", `${problem} Try again in ${seconds} s.`, seconds);
  };
}
