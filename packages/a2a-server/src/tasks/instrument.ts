import type { LiveEvent, Outcome } from "@bradk/core/runtime";
import type { Task } from "./task.js";

/** Follows one run, from a task's start, reply or recovery to its end or next pause. */
export interface RunProbe {
  /** Whether it wants node events. */
  traceNodes?: boolean;
  /** The headers that carry the trace on from an activity to another process. */
  traceHeaders?(activityId: string | undefined): Record<string, string>;
  onEvent?(event: LiveEvent): void;
  onOutcome?(outcome: Outcome): void;
}

/** Measures or traces tasks. It must not throw. */
export interface Instrument {
  runStarted?(task: Task): RunProbe;
  /** This process has stored a task in a new state. */
  stateChanged?(task: Task): void;
  close?(): Promise<void>;
}
