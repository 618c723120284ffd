import { unlessAborted } from "@bradk/core/spi";

/** `query` with a time limit. Callers share the one that is under way, so that they do not pile up on a store that hangs. */
export function sharedQuery<T>(query: () => Promise<T>, timeoutMs: number): () => Promise<T> {
  let answer: Promise<T> | undefined;
  const forget = () => {
    answer = undefined;
  };
  return () => (answer ??= unlessAborted(query().finally(forget), AbortSignal.timeout(timeoutMs)));
}
