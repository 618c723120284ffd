export { BradkError, type ErrorCode, isControlFlow } from "./errors.js";
export { AgentGraph, type CompileOptions } from "./graph/agent-graph.js";
export { compileGraph, type ServableGraph } from "./graph/compile-graph.js";
export { type FromLangGraphOptions, fromLangGraph } from "./graph/from-langgraph.js";
export type { GraphBuilder, GraphNode, NodeOptions, NodeUpdate } from "./graph/graph-builder.js";
export type { Runner } from "./graph/runner.js";
export { requireApproval } from "./human/approval.js";
export { type AskOptions, ask } from "./human/ask.js";
export type { ApprovalOptions } from "./human/gate.js";
export type { Logger } from "./logger.js";
export type { LongTermMemory } from "./memory/long-term-memory.js";
export { IncompleteReplyError } from "./model/reply-ending.js";
export type { AgentInput, FilePart, Part } from "./parts.js";
export type { Action, UnfinishedTurn } from "./questions/actions.js";
export type { Question } from "./questions/question.js";
export { AgentConfig, type AgentConfigOptions, type DependencyInfo } from "./remote/agent-config.js";
export type { AgentCard, Connector, McpPrompt, McpResource, McpServer, ToolHints } from "./remote/connectors.js";
export { toolHints } from "./remote/mcp-tools.js";
export {
  type RemoteAgent,
  RemoteAgentError,
  type RemoteCallOptions,
  type RemoteResult,
} from "./remote/remote-agent.js";
export type { McpToolInfo, UnmatchedEntry } from "./remote/tool-policy.js";
export type { MessageFor, TypedCallOptions, TypedRemoteAgent } from "./remote/typed-agent.js";
export { attachFile, type NewFile } from "./run/attach-file.js";
export { currentRun, type RunContext } from "./run/current-run.js";
export type { ActivityEvent, AnswerWriter, ContextTrimmed, RunEvent, RunResult } from "./run/events.js";
export type { ContextSource } from "./run/program.js";
export { step } from "./run/step.js";
export type { Caller } from "./run/task.js";
export { sleep, type WaitForOptions, waitFor } from "./run/waits.js";
export type { RunOptions } from "./runtime/in-process-tasks.js";
export type { Environment, Settings } from "./settings/settings.js";
export {
  AgentState,
  type AgentStateOptions,
  type DefinedState,
  type StateOf,
  type TypedInput,
  type TypedResult,
} from "./state/agent-state.js";
export type { AgentTaskResult } from "./state/task-result.js";
export type { AgentSchemas, JsonSchema, ValueFor, ValueOf, ValueSchema } from "./state/typed-value.js";
export type { Bill, ModelUsage, Usage } from "./usage/bill.js";
