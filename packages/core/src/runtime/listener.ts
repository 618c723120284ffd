import type { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import type { LiveEvent } from "../run/events.js";
import type { Outcome } from "../run/job.js";
import type { Task } from "../run/task.js";
import type { Sender } from "./sender.js";

/** Follows one run, from a task's start, reply or recovery to its end or next pause. */
export interface RunListener {
  /** Whether it wants node events. */
  traceNodes?: boolean;
  /** The headers that carry the trace on from an activity to another process. */
  traceHeaders?(activityId: string | undefined): Record<string, string>;
  onEvent?(event: LiveEvent): void;
  onOutcome?(outcome: Outcome): void;
}

/** Hears what happens to tasks in this process, to log, measure, trace or report it. It must not throw. */
export interface RuntimeListener {
  /** `logger` is the run's own. */
  runStarted?(task: Task, logger: Logger): RunListener;
  /** What a run came to is stored. */
  runSettled?(task: Task, outcome: Outcome, logger: Logger): void;
  /** A task is stored in a new state. A new task has no `before`. */
  stateChanged?(task: Task, before?: Task): void;
  /** A task is stored, in any way. */
  written?(task: Task, before?: Task): void;
  /** A sender's answer was refused, as not theirs to give. */
  refused?(reply: { sender: Sender; taskId?: string; contextId?: string }, error: BradkError): void;
  /** A task's `dueAt` has come. It is said again until the task is no longer due. */
  taskDue?(task: Task): void;
  close?(): Promise<void>;
}
