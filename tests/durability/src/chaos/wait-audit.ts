import type { TaskView } from "@bradk/testing";
import { z } from "zod";
import { SLEEP_MS, WAITS } from "../rig/waits.js";
import type { Call } from "../rig/world.js";
import type { Reporter } from "./faults.js";
import { jobOf } from "./jobs.js";

const waitingSchema = z.object({ until: z.string().optional(), agents: z.array(z.string()).optional() });

const iso = (time: number) => new Date(time).toISOString();
const stepBefore = (name: string) => name.replace(/\d+$/, (step) => `${Number(step) - 1}`);

/** Judges the sleeps and events of a chaos run. All its processes share one clock. */
export class WaitAudit {
  readonly figures = { sleeps: 0, eventsTaken: 0, supervisorsSeenAsleep: 0, waitsAcrossAKill: 0 };
  /** When each call first began. */
  readonly #begunAt = new Map<string, number>();
  /** By job, its deadline, and when the wait was first over. */
  readonly #deadlines = new Map<string, { until?: number; overAt?: number }>();
  readonly #asleep = new Set<string>();
  #lastKillAt = 0;

  constructor(private readonly audit: Reporter) {}

  killed(): void {
    this.#lastKillAt = Date.now();
  }

  /** Whether the model has been asked the step that leads to this tool call. */
  hasAskedFor(name: string): boolean {
    return this.#begunAt.has(stepBefore(name));
  }

  /** The job's task, as a caller was just shown it. */
  shown(job: string, task: TaskView): void {
    const { until, agents } = waitingSchema.parse(task.metadata.waiting ?? {});
    if (agents) this.figures.supervisorsSeenAsleep = this.#asleep.add(job).size;
    if (until) this.dueAt(job, Date.parse(until));
  }

  /** The job's deadline, as a caller was shown it or as a store handed it to a replica. */
  dueAt(job: string, until: number): void {
    const known = this.#deadlines.get(job)?.until;
    if (known !== undefined && known !== until)
      this.audit.report("movedDeadline", `${job} went from ${iso(known)} to ${iso(until)}`);
    if (known !== until) this.#learn(job, { until });
  }

  /** A tool makes its call once its wait is over. */
  called({ name, kind, event }: Call): void {
    const { hasDeadline, takesEvent } = WAITS[kind] ?? {};
    if (takesEvent && event !== name) {
      const fault = this.#begunAt.has(event ?? "") ? "doubledEvent" : "lostEvent";
      this.audit.report(fault, `${name} took the event for ${event}`);
    }
    if (this.#begunAt.has(name)) return;
    const now = Date.now();
    this.#begunAt.set(name, now);
    if (!hasDeadline && !takesEvent) return;
    // The wait began after the model's call that asked for it.
    const askedAt = this.#begunAt.get(stepBefore(name)) ?? now;
    if (this.#lastKillAt > askedAt) this.figures.waitsAcrossAKill++;
    if (takesEvent) this.figures.eventsTaken++;
    if (!hasDeadline) return;
    this.figures.sleeps++;
    if (now - askedAt < SLEEP_MS) this.audit.report("wokeEarly", `${name} went on after ${now - askedAt} ms`);
    else this.#learn(jobOf(name), { overAt: now });
  }

  /** A supervisor may show a deadline after its worker has woken, so the two times come in either order. */
  #learn(job: string, time: { until: number } | { overAt: number }): void {
    const times = { ...this.#deadlines.get(job), ...time };
    this.#deadlines.set(job, times);
    const { until = 0, overAt = Infinity } = times;
    if (overAt < until) this.audit.report("wokeEarly", `${job} went on ${until - overAt} ms before its deadline`);
  }
}
