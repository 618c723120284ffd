import { AsyncResource } from "node:async_hooks";
import { setTimeout } from "node:timers";

/** It looks live, and costs a fraction of handling each token as it comes. */
const BEAT_MS = 50;

const due = { read: new Set<() => void>(), send: new Set<() => void>() };
let isSet = false;

/** Bound, so that the timer keeps no run's async context alive. */
const setTimer = AsyncResource.bind(() => setTimeout(beat, BEAT_MS).unref());

/**
 * Calls `work` once, within 50 ms. All the streams of a process share the beat, so it wakes once for them all. Replies
 * are read before answers are sent, so a token that waits to be read does not wait again.
 */
export function onNextBeat(phase: keyof typeof due, work: () => void): void {
  due[phase].add(work);
  if (!isSet) setTimer();
  isSet = true;
}

function beat(): void {
  isSet = false;
  for (const phase of [due.read, due.send]) {
    const waiting = [...phase];
    phase.clear();
    for (const work of waiting) work();
  }
}
