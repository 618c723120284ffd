import { type Signal, signal } from "@preact/signals";

/** Keeps what a person has typed, by what it is for, so that it outlasts a change of view, an outage or a sign-in. */
export function drafts<T>(): (key: string, initial: T) => Signal<T> {
  const all = new Map<string, Signal<T>>();
  return (key, initial) => {
    const draft = all.get(key) ?? signal(initial);
    all.set(key, draft);
    return draft;
  };
}
