/** How the waits between tries grow. */
export interface Backoff {
  firstMs: number;
  /** The default is no limit. */
  maxMs?: number;
  /** What each wait is multiplied by. The default is 2. */
  factor?: number;
  /** The largest share of a wait that is taken off at random, from 0 (the default) to 1. */
  jitter?: number;
}

/**
 * The wait after try number `tries`, counted from 1.
 *
 * @example backoffMs(3, { firstMs: 500, maxMs: 8000 }); // 2000
 */
export function backoffMs(tries: number, { firstMs, maxMs = Infinity, factor = 2, jitter = 0 }: Backoff): number {
  return Math.min(firstMs * factor ** (tries - 1), maxMs) * (1 - jitter * Math.random());
}
