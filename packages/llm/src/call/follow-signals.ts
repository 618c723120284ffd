/**
 * Aborts `controller` when any of the signals aborts, until the returned function is called.
 * `AbortSignal.any` would do, but on Node 20 it leaks for as long as a source signal lives.
 */
export function followSignals(controller: AbortController, signals: (AbortSignal | undefined)[]): () => void {
  const sources = [...new Set(signals)].filter((signal) => signal !== undefined);
  const check = () => {
    const aborted = sources.find((signal) => signal.aborted);
    if (aborted) controller.abort(aborted.reason);
  };
  check();
  for (const signal of sources) signal.addEventListener("abort", check);
  return () => {
    for (const signal of sources) signal.removeEventListener("abort", check);
  };
}
