import { getConfig, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { invalidGraph } from "../errors.js";
import { executionOf } from "../langgraph/pregel-config.js";
import type { Logger } from "../logger.js";
import type { LongTermMemory } from "../memory/long-term-memory.js";
import type { AgentInput } from "../parts.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import type { AnswerWriter } from "./events.js";
import { callerMemory } from "./memory-spaces.js";
import type { Run } from "./run.js";
import { type Caller, requesterOf } from "./task.js";
import { idempotencyKeyOf } from "./tool-call.js";

/** The run that a node or tool is part of. */
export interface RunContext {
  readonly taskId: string;
  /** The conversation. */
  readonly contextId: string;
  /** Undefined when the agent has no auth. */
  readonly caller: Caller | undefined;
  /** The name of whoever asked for the work: the person whom a relay has named, or else the caller. */
  readonly requester: string | undefined;
  /** Inside an approved call, the name of whoever approved it. */
  readonly approver: string | undefined;
  /**
   * The same on every try of this tool call or step, across crashes, pauses and retries, and different for any other.
   * Give it to a service that drops a request which it has already had.
   */
  readonly idempotencyKey: string;
  /** Long-term memory that only this caller's tasks see. A node's `config.store` is the whole agent's. */
  readonly store: LongTermMemory;
  /** The message that started the task. */
  readonly input: AgentInput;
  /** The turns since the conversation's last answer in which approved actions ran. */
  readonly unfinishedTurns: readonly UnfinishedTurn[];
  /** Aborts on cancel, on shutdown, and when a limit is reached. */
  readonly signal: AbortSignal;
  /** Its lines carry the task's ids. */
  readonly logger: Logger;
  /** Tells the caller what is going on. */
  status(text: string): void;
  /**
   * Starts the live answer afresh. Returns undefined unless this node writes the answer, a caller wants it live, and
   * nothing else is writing it. `ChatModelClient` does this for you.
   */
  openAnswer(): AnswerWriter | undefined;
}

/** The run and the LangGraph config of the running node, tool or step. */
export interface ActiveRun {
  run: Run;
  config: LangGraphRunnableConfig;
}

/** The key in `configurable` that holds the run. LangGraph keeps keys that start with `__` out of checkpoints. */
export const RUN_KEY = "__bradk_run";

/** The run that `config` belongs to. */
export function runIn(config: LangGraphRunnableConfig | undefined): Run | undefined {
  return config?.configurable?.[RUN_KEY];
}

/** The run that the calling code is part of, if any. */
export function activeRun(): ActiveRun | undefined {
  const config: LangGraphRunnableConfig | undefined = getConfig();
  const run = runIn(config);
  return run && config && { run, config };
}

/** As `activeRun`, for code that cannot work outside a run. */
export function requireRun(what: string): ActiveRun {
  const active = activeRun();
  if (active) return active;
  throw invalidGraph(`${what} works only inside a graph that bradk runs. Compile or serve the graph.`);
}

/**
 * The run that the calling code is part of, or undefined outside one. It needs no argument, however many tasks run at
 * once.
 *
 * @example currentRun()?.status("Reading the counters…");
 */
export function currentRun(): RunContext | undefined {
  const active = activeRun();
  if (!active) return undefined;
  const { run, config } = active;
  const { task, caller, logger } = run.job;
  return {
    taskId: task.id,
    contextId: task.contextId,
    caller,
    requester: requesterOf(task),
    get approver() {
      return run.actions.approverAt(config);
    },
    get idempotencyKey() {
      return idempotencyKeyOf(run, config);
    },
    get store() {
      return callerMemory(run);
    },
    input: task.messages[0],
    unfinishedTurns: run.unfinishedTurns,
    signal: run.control.signal,
    logger,
    status: (text) => run.output.status(text),
    openAnswer: () => run.output.openAnswer(executionOf(config).namespace, run.output.activityAt(config)),
  };
}
