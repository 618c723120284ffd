import type { Allowance } from "../usage/budget.js";

/** An event that a task would take. */
export interface AwaitedEvent {
  name: string;
  /** The JSON Schema that its data must fit. */
  schema?: Record<string, unknown>;
  /** Why the last one was not taken. */
  problem?: string;
}

/** A remote task that sleeps, or whose question may be answered there. It is looked at now and then. */
export interface AgentWait {
  kind: "agent";
  /** The name in the config. */
  agent: string;
  /** Its key in the ledger. */
  source: string;
  taskId: string;
  /** Stands for what it was last seen to wait for. */
  seen: string;
  /** Set when the task's own question is this remote task's. */
  isAsking?: boolean;
  /** Its earliest deadline. With `isTimer`, it waits for nothing else. */
  until?: number;
  isTimer?: boolean;
  /** The share of the budget that it holds. */
  share?: Allowance;
  since: number;
  checkAt: number;
}

/** Something other than a reply that ends a pause. */
export type Wait = { kind: "timer"; until: number } | ({ kind: "event"; until?: number } & AwaitedEvent) | AgentWait;

/** What a caller is told of a task's waits. */
export interface Waiting {
  /** The earliest deadline. */
  until?: number;
  events?: AwaitedEvent[];
  /** The agents that it waits for. */
  agents?: string[];
  /** Whether only the time can end it. */
  isTimer?: boolean;
}

/** The last time that a `Date` writes with a year of four digits, rounded down. */
export const FAR_FUTURE = Date.UTC(9999, 0);

const CHECK_MS = { least: 1000, most: 300_000, ofTimer: 3_600_000 };

/** When to look at a remote task next: at its deadline, or after a tenth of the time that it has been waited for. */
export function nextCheck({ until = Infinity, isTimer, since }: Omit<AgentWait, "checkAt">, now: number): number {
  const waitedMs = now - (until <= now ? Math.max(until, since) : since);
  const pauseMs = Math.min(Math.max(waitedMs / 10, CHECK_MS.least), CHECK_MS.most);
  return until <= now ? now + pauseMs : Math.min(until, now + (isTimer ? CHECK_MS.ofTimer : pauseMs));
}

/** Undefined if there is nothing to tell. */
export function waitingOf(all: readonly Wait[]): Waiting | undefined {
  const waits = all.filter((wait) => wait.kind !== "agent" || !wait.isAsking);
  if (waits.length === 0) return undefined;
  const until = Math.min(...waits.map((wait) => wait.until ?? Infinity));
  const events = waits.flatMap(({ until: _until, ...wait }) =>
    wait.kind === "event" ? { name: wait.name, schema: wait.schema, problem: wait.problem } : [],
  );
  const agents = [...new Set(waits.flatMap((wait) => (wait.kind === "agent" ? wait.agent : [])))];
  return {
    ...(until < Infinity && { until }),
    ...(events.length > 0 && { events }),
    ...(agents.length > 0 && { agents }),
    isTimer: waits.every((wait) => wait.kind === "timer" || (wait.kind === "agent" && wait.isTimer)),
  };
}

/** The status of a task that sleeps. */
export function describeWaits(waits: readonly Wait[]): string {
  const { until, events = [], agents = [] } = waitingOf(waits) ?? {};
  const things = [...agents, ...new Set(events.map(({ name }) => `the event ${JSON.stringify(name)}`))].join(" and ");
  return `Waiting${things && ` for ${things}`}${until === undefined ? "" : ` until ${new Date(until).toISOString()}`}.`;
}
