// Whether the workers' cards still fit what this program's code sends them and takes from them.
import { setTimeout as delay } from "node:timers/promises";
import { LONGEST_TIMER_MS } from "../net/signals.js";
import { schemaMisfits } from "../state/schema-fit.js";
import type { JsonSchema } from "../state/typed-value.js";
import type { PublishedSchemas } from "../team/schemas-wire.js";
import type { DependencySet } from "./dependencies.js";
import type { AgentDependency } from "./dependency.js";
import { AGENTS } from "./remote-tasks.js";

/** What a program's code sends to a remote agent, and what it takes back. */
export interface ExpectedSchemas {
  /** The name that the code calls it by. */
  agent: string;
  sends?: JsonSchema;
  takes?: JsonSchema;
}

/** The key under which an `AgentConfig` keeps a map of the schemas that `remoteAgent` was given. */
export const EXPECTED = Symbol.for("bradk.expected-schemas");

/** The typed agents that the code has asked this config for so far. */
export const expectedSchemas = (config: object): ExpectedSchemas[] => [...Reflect.get(config, EXPECTED).values()];

const MAX_MISFITS = 10;

/** One sentence for each direction in which the two do not fit. A schema that is not published is not compared. */
export function workerMisfits({ sends, takes }: ExpectedSchemas, { inputSchema, outputSchema }: PublishedSchemas) {
  const sentence = (start: string, misfits: string[]) =>
    misfits.length > 0 ? [`${start}: ${misfits.slice(0, MAX_MISFITS).join("; ").slice(0, 2000)}.`] : [];
  return [
    ...sentence(
      "What this agent sends does not fit its input schema",
      sends && inputSchema ? schemaMisfits(sends, inputSchema, true) : [],
    ),
    ...sentence(
      "Its output schema does not fit what this agent takes",
      takes && outputSchema ? schemaMisfits(outputSchema, takes) : [],
    ),
  ];
}

/** Waits until the required workers have published their schemas, for at most `timeoutMs`. */
export async function awaitWorkerSchemas(config: object, timeoutMs: number): Promise<void> {
  const { all }: DependencySet<AgentDependency> = Reflect.get(config, AGENTS);
  const timer = new AbortController();
  const settled = Promise.all(all.map(({ settings, cardSettled }) => settings.required && cardSettled));
  await Promise.race([settled, delay(Math.min(timeoutMs, LONGEST_TIMER_MS), undefined, { signal: timer.signal })]);
  timer.abort();
}
