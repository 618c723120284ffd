import type { BaseCheckpointSaver } from "@langchain/langgraph";
import type { Logger } from "../logger.js";
import type { AgentInput } from "../parts.js";
import type { Action } from "../questions/actions.js";
import type { Pause } from "../questions/question.js";
import type { Ledger } from "../usage/bill.js";
import type { Allowance, ParentBudget } from "../usage/budget.js";
import type { ContextTrimmed, LiveEvent, RunResult } from "./events.js";

/** Who sent the request, as authentication found. */
export interface Caller {
  name: string;
  /** A JWT's claims, or what your own hook returned. Of a JWT's, only those about rights are stored. */
  claims?: Record<string, unknown>;
}

/** A task that another agent runs for this one, and that has not ended. */
export interface RemoteTask {
  /** The name in the config. */
  agent: string;
  /** Absent until the agent has named it. */
  taskId?: string;
  /** The message that may have started it, by which it can be found until then. */
  messageId?: string;
  contextId?: string;
}

/** What a task keeps about itself from one run to the next. */
export interface Progress {
  ledger: Ledger;
  /** Time spent running, which leaves out waits for a person. */
  activeMs: number;
  /** By their key in the ledger. */
  remoteTasks: Record<string, RemoteTask>;
  contextTrimmed?: ContextTrimmed;
  /** What came of the approved calls, by the id of their question. */
  actions?: Readonly<Record<string, Action>>;
  /** Absent for a task that format 1 started. */
  format?: 2;
}

/** Where one task's run is kept. */
export interface RunStorage {
  /** Whether it outlives the process. If not, checkpoints are written only when the run pauses. */
  durable: boolean;
  /** Holds this task's checkpoints, with the task's id as their thread id. */
  checkpointer: BaseCheckpointSaver;
  /** The journal so far. */
  steps: ReadonlyMap<string, string>;
  /** What the conversation's last finished turn left. */
  memory?: string;
  saveStep(key: string, value: string): Promise<void>;
  /** `memory` replaces the conversation's, in the same write. */
  saveProgress(progress: Progress, memory?: string): Promise<void>;
  /** Wraps each call of the checkpointer, for instance to outlast an outage. */
  guard?<T>(operation: () => Promise<T>): Promise<T>;
}

/** One run of a task, from its start, a reply or a crash to its end or next pause. Running it twice is safe. */
export interface Job {
  taskId: string;
  contextId: string;
  /** Names the conversation among those of all callers. The default is `contextId`. */
  threadId?: string;
  /** The message that started the task. */
  input: AgentInput;
  /** The pause that a reply has ended. */
  resume?: { pause: Pause; reply: AgentInput };
  progress?: Progress;
  /** The verdicts that the task has had, oldest first. */
  verdicts?: { tool: string; arguments: unknown; approved: boolean }[];
  storage: RunStorage;
  /** Stops the run. A reason that is a `BradkError` becomes its result. */
  signal?: AbortSignal;
  caller?: Caller;
  /** The caller's Authorization header; `null` when there was one that this process does not have. */
  credential?: string | null;
  /** The caller's limits, which can only tighten the config's. */
  limits?: Allowance & { timeoutMs?: number };
  parentBudget?: ParentBudget;
  /** How many agents are above this one. */
  depth?: number;
  /** Whether anyone wants the answer token by token. */
  liveTokens?: boolean;
  /** Whether anyone wants node events. */
  traceNodes?: boolean;
  /** The headers that continue the trace from an activity to another process. */
  traceHeaders?(activityId: string | undefined): Record<string, string>;
  logger?: Logger;
  onEvent(event: LiveEvent): void;
}

/** How a job ended. */
export interface Outcome {
  result: RunResult;
  progress: Progress;
  pause?: Pause;
  /** What the conversation's next turn starts from. Store it together with the result. */
  memory?: string;
  /** The deployed graph cannot continue the task. It is to stay as it was before its last reply, or else as it is. */
  stuck?: boolean;
}
