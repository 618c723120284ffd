import type { BaseCheckpointSaver } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import type { AgentInput } from "../parts.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import type { AgentTaskResult } from "../state/task-result.js";
import type { PublishedSchemas } from "../team/schemas-wire.js";
import type { Caller } from "./task.js";

/** A graph's state, by field. */
export type Values = Record<string, unknown>;

/** What is stored with a state about the schema that it was written under. Format 1 stored none. */
export interface StateMark {
  version: number;
  /** Differs whenever the version or the schema does. */
  shape: string;
  fields: string[];
}

/** What one turn leaves to the next. */
export interface Memory {
  values: Values;
  /** The fields that carry over without being asked for. */
  remembered: string[];
  mark?: StateMark;
}

/** A conversation as it is stored: what its last finished turn left, if one has finished, and what has run since. */
export type StoredMemory = Partial<Memory> & { unfinished?: UnfinishedTurn[] };

/**
 * What bradk needs of a compiled LangGraph graph. It is spelt out because LangGraph's own type has a dozen parameters,
 * and no choice of them accepts every graph.
 */
export interface CompiledLangGraph {
  channels: object;
  checkpointer?: unknown;
  stream(input: never, options: never): Promise<AsyncIterable<unknown>>;
  getState(config: never): Promise<{ tasks: readonly { interrupts: readonly { id?: string }[] }[] }>;
  getGraphAsync(config: never): Promise<{
    drawMermaid(): string;
    nodes: object;
    edges: { source: string; target: string; conditional?: boolean; data?: string }[];
  }>;
}

/** Says that a caller's message is not what the graph takes, which ends its task as `rejected`. */
export class InputRejected extends BradkError {
  constructor(problem: string, cause?: unknown) {
    super("invalid_input", problem, { cause });
  }
}

/** The rejection of a message whose fields are wrong, as `problem` says. */
export const misfitInput = (problem: string, cause?: unknown): InputRejected =>
  new InputRejected(`The message does not fit this agent (${problem}).`, cause);

/** The task that a graph's context is made for. */
export interface ContextSource {
  taskId: string;
  contextId: string;
  /** Undefined with no auth. */
  caller: Caller | undefined;
  /** Who asked for the task: the person whom a relay has named, or else the caller. */
  requester: string | undefined;
  /** The message that started the task. */
  input: AgentInput;
}

/** The graph's input, and the state that it is applied to. */
type Beginning = { input: unknown; seed?: Values };

/** A compiled graph with all that the runner has to know about its state. */
export interface Program {
  graph: CompiledLangGraph;
  /** Whether the tokens of plain LangChain models count as the answer. */
  relaysTokens: boolean;
  /** The channels that make up the state, where they are not the graph's fields. */
  channels?: string[];
  /** What it takes and returns, where it says so. */
  schemas?: PublishedSchemas;
  /** How a turn begins. `first` started the task, and differs from `input` after a graph has asked by ending. */
  begin(
    input: AgentInput,
    memory: Memory | undefined,
    unfinished: UnfinishedTurn[],
    first: AgentInput,
  ): Beginning | Promise<Beginning>;
  /** LangGraph's context, for one run. It is never stored. */
  contextOf?(task: ContextSource, threadId: string): Promise<object | undefined>;
  /** Stored with each state, for a graph whose schema bradk knows. */
  mark?: StateMark;
  /** An open task's stored state, in the current shape. Throws if it has none. */
  restore?(values: Values, mark: StateMark | undefined): Values;
  /** The checkpointer that the graph was compiled with. */
  ownCheckpointer?: BaseCheckpointSaver;
  /** The progress text of a state, or "". */
  statusOf(values: Values): string;
  /** What the last state means. */
  resultOf(values: Values): AgentTaskResult | Promise<AgentTaskResult>;
  /** Whether the first state asks for a bare message. */
  prefersMessage(input: AgentInput): boolean;
  writesAnswer(node: string, values: Values): boolean;
}
