export type { Middleware } from "@bradk/llm";
export { Agent } from "./agent/agent.js";
export type {
  AgentAnswer,
  AgentCallbacks,
  AgentMessage,
  AgentOptions,
  AgentRunOptions,
} from "./agent/agent-options.js";
export type { LoopLimits } from "./loop/loop-options.js";
export type { ToolOutcome } from "./loop/tool-outcomes.js";
export type { ToolSource } from "./loop/toolset.js";
export { memoryTools } from "./memory-tools.js";
export { PrebuiltWorkflow } from "./prebuilt-workflow.js";
export { ReActLoop, type ReActLoopOptions } from "./react-loop.js";
export { agentTool, agentTools } from "./remote/agent-tool.js";
export { CallAgentNode, type CallAgentNodeOptions } from "./remote/call-agent-node.js";
export type { AnyRemoteAgent } from "./remote/call-with-files.js";
export { tool } from "./tool.js";
export type { WorkflowRunnable } from "./workflow-runnable.js";
