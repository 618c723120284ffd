// One listener per signal however many calls share it, since Node warns about more than ten.
const followers = new WeakMap<EventTarget, Set<AbortController>>();

function abortFollowers(this: AbortSignal): void {
  for (const controller of followers.get(this) ?? []) controller.abort(this.reason);
}

/**
 * Aborts `controller` when any of the signals aborts, until the returned function is called.
 * `AbortSignal.any` would do, but on Node 20 it leaks for as long as a source signal lives.
 */
export function followSignals(controller: AbortController, signals: (AbortSignal | undefined)[]): () => void {
  const sources = signals.filter((signal) => signal !== undefined);
  for (const signal of sources) {
    if (signal.aborted) controller.abort(signal.reason);
    followers.set(signal, (followers.get(signal) ?? new Set()).add(controller));
    signal.addEventListener("abort", abortFollowers);
  }
  return () => {
    for (const signal of sources) {
      const controllers = followers.get(signal);
      controllers?.delete(controller);
      if (controllers?.size === 0) signal.removeEventListener("abort", abortFollowers);
    }
  };
}
