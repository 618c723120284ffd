import type { Reporter } from "./faults.js";
import { TICK_MS } from "./jobs.js";

/** A task that a schedule started, and that has ended. */
export interface Fired {
  tick: number;
  createdAt: number;
  startedAt: number;
  endedAt: number;
}

/** A replica reads the clock a little before it creates a task. */
const CREATION_MS = 2000;

/**
 * Judges all the tasks of one schedule, and returns how many ticks were made up.
 *
 * A task stands for the ticks from its own until its end: they came during the downtime that it makes up for, or while
 * it was open. So the first tick after that is owed a task, however late, and the audit need not know what was down.
 */
export function auditSchedule(agent: string, tasks: Fired[], audit: Reporter): number {
  const inOrder = tasks.toSorted((a, b) => a.createdAt - b.createdAt);
  const ticks = new Set<number>();
  for (const [index, { tick, startedAt }] of inOrder.entries()) {
    const name = `The ${agent}'s tick ${new Date(tick).toISOString()}`;
    const last = inOrder[index - 1];
    if (ticks.has(tick)) audit.report("doubledTick", `${name} has a second task`);
    ticks.add(tick);
    if (!last) continue;
    if (startedAt < last.endedAt) audit.report("doubledTick", `${name} ran while the last task was open`);
    else if (tick < last.createdAt - CREATION_MS) audit.report("doubledTick", `${name} is a second one made up`);
    else if (tick > last.endedAt + TICK_MS)
      audit.report("lostTick", `${name} is the first since a task ended, ${tick - last.endedAt} ms before it`);
  }
  return tasks.filter(({ tick, createdAt }) => createdAt > tick + TICK_MS).length;
}
