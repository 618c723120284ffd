// What the worker's tools wait for in a chaos run, before they make their call.
import { sleep, waitFor } from "@bradk/core";
import { z } from "zod";

/** How long each sleep and each time-out lasts. */
export const SLEEP_MS = 2000;

/** The event that callers send. Its data names the call that is meant to take it. */
export const EVENT = "signal";

const signal = async () => (await waitFor(EVENT, { schema: z.object({ to: z.string() }) }))?.to;

interface Wait {
  hasDeadline?: boolean;
  takesEvent?: boolean;
  /** Returns whom the event that it took was for. */
  wait(): Promise<string | undefined>;
}

/** By the name of the tool. */
export const WAITS: Record<string, Wait> = {
  sleep: { hasDeadline: true, wait: () => sleep(SLEEP_MS).then(() => undefined) },
  time_out: { hasDeadline: true, wait: () => waitFor<string>("never sent", { timeoutMs: SLEEP_MS }) },
  take_event: { takesEvent: true, wait: signal },
  // The event wakes the task in the middle of its sleep, which has to go on to the same deadline.
  sleep_and_take_event: {
    hasDeadline: true,
    takesEvent: true,
    wait: async () => (await Promise.all([sleep(SLEEP_MS), signal()]))[1],
  },
};
