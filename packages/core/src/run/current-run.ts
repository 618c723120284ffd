import { getConfig, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import { executionOf } from "../langgraph/pregel-config.js";
import type { Logger } from "../logger.js";
import type { AgentInput } from "../parts.js";
import type { Caller } from "./job.js";
import type { Run } from "./run.js";

/** Writes the task's answer live. */
export interface AnswerWriter {
  write(text: string): void;
  close(): void;
}

/** The run that a node or tool is part of. */
export interface RunContext {
  readonly taskId: string;
  /** The conversation. */
  readonly contextId: string;
  /** Undefined when the agent has no auth. */
  readonly caller: Caller | undefined;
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

export function activeRun(): ActiveRun | undefined {
  const config: LangGraphRunnableConfig | undefined = getConfig();
  const run: Run | undefined = config?.configurable?.[RUN_KEY];
  return run && config && { run, config };
}

export function requireRun(what: string): ActiveRun {
  const active = activeRun();
  if (active) return active;
  throw new BradkError(
    "invalid_graph",
    `${what} works only inside a graph that bradk runs. Compile or serve the graph.`,
  );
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
  const { taskId, contextId, caller, input } = run.job;
  return {
    taskId,
    contextId,
    caller,
    input,
    unfinishedTurns: run.unfinishedTurns,
    signal: run.signal,
    logger: run.logger,
    status: (text) => run.status(text),
    openAnswer: () => run.openAnswer(executionOf(config).namespace, run.observer.activityAt(config)),
  };
}
