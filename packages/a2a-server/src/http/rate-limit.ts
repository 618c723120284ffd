import { RateLimited } from "@bradk/core/runtime";
import { RateLimiterMemory, type RateLimiterRes } from "rate-limiter-flexible";

/** Counts a key's request, and rejects past `perMinute`. `onReached` is called for a key's first refusal in a minute. */
export function rateLimit(perMinute: number, problem: string, onReached?: (key: string) => void) {
  const limiter = new RateLimiterMemory({ points: perMinute, duration: 60 });
  return (key: string) =>
    limiter.consume(key).catch(({ consumedPoints, msBeforeNext }: RateLimiterRes) => {
      if (consumedPoints === perMinute + 1) onReached?.(key);
      throw new RateLimited(problem, Math.ceil(msBeforeNext / 1000));
    });
}
