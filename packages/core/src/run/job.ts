import type { Packer } from "../codec/packer.js";
import type { Logger } from "../logger.js";
import type { Pause } from "../questions/question.js";
import type { Items } from "../store/items.js";
import type { Lease, LeaseWrite, PieceChange } from "../store/store.js";
import type { CallerShare, ParentBudget } from "../usage/budget.js";
import type { LiveEvent, RunResult } from "./events.js";
import type { Caller, PendingEvent, Progress, Task } from "./task.js";
import type { Timeline, TimelineWrite } from "./timeline.js";

/** What a run stores, in one transaction. `memory` replaces the conversation's, and comes only with `progress`. */
export interface RunWrite extends LeaseWrite {
  steps: Map<string, string>;
  pieces: PieceChange[];
  progress?: Progress;
  /** The ids of the events that the task has taken. They come only with `progress`. */
  takenEvents?: string[];
}

/** One run of a task, from its start, a reply or a crash to its end or next pause. Running it twice is safe. */
export interface Job extends Pick<Lease<Task>, "steps" | "memory"> {
  /** As it is when the run starts, with its input loaded. If it has a pause that was not `woken`, its last message is the reply. */
  task: Task;
  /** Names the conversation among those of all callers. */
  threadId: string;
  /** Whether the store outlives the process. If not, checkpoints are written only when the run pauses. */
  durable: boolean;
  packer: Pick<Packer, "pack" | "unpack">;
  save(write: RunWrite): Promise<void>;
  /** Stops the run. A reason that is a `BradkError` becomes its result. */
  signal?: AbortSignal;
  /** With the claims that the task does not store. */
  caller?: Caller;
  /** The caller's Authorization header; `null` when there was one that this process does not have. */
  credential?: string | null;
  parentBudget?: ParentBudget;
  /** Present when the caller's tokens or cost are capped over all its tasks. */
  callerShare?(): Promise<CallerShare>;
  /** The events that are pending now. */
  pendingEvents(): Promise<PendingEvent[]>;
  items: Items;
  /** Present when a timeline is kept. `onStart` is given the way to read what is not stored yet. */
  timeline?: { keepsContent: boolean; onStart(unsaved: Timeline["unsaved"]): void };
  /** Whether anyone wants node events. */
  traceNodes: boolean;
  /** The headers that continue the trace from an activity to another process. */
  traceHeaders?(activityId: string | undefined): Record<string, string>;
  logger: Logger;
  onEvent(event: LiveEvent): void;
}

/** How a job ended. */
export interface Outcome {
  result: Omit<RunResult, "taskStatus"> & { taskStatus: RunResult["taskStatus"] | "sleeping" };
  progress: Progress;
  pause?: Pause;
  /** What the conversation's next turn starts from. Store it together with the result. */
  memory?: Pick<LeaseWrite, "memory" | "pieces">;
  /** The rest of the timeline, to store with the result too. */
  timeline?: TimelineWrite;
  /** The deployed graph cannot continue the task. It is to stay as it was before its last reply, or else as it is. */
  stuck?: boolean;
}
