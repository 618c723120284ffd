import { RetryLater } from "./refusal.js";

const MINUTE_MS = 60_000;

/** Counts each caller's requests in a window of a minute. All windows end together, which bounds its memory. */
export function rateLimit(perMinute: number): (caller: string) => void {
  const counts = new Map<string, number>();
  let endsAt = 0;
  return (caller) => {
    const now = performance.now();
    if (now >= endsAt) {
      counts.clear();
      endsAt = now + MINUTE_MS;
    }
    const count = (counts.get(caller) ?? 0) + 1;
    counts.set(caller, count);
    if (count <= perMinute) return;
    const seconds = Math.ceil((endsAt - now) / 1000);
    throw new RetryLater(
      "rate_limited",
      `Too many requests (requests-per-minute is ${perMinute}). Try again in ${seconds} s.`,
      seconds,
    );
  };
}
