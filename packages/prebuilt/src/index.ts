export { tool } from "@langchain/core/tools";
export { Agent } from "./agent/agent.js";
export type { AgentCallbacks, AgentOptions, AgentRunOptions } from "./agent/agent-options.js";
export type { LoopLimits } from "./loop/tool-loop.js";
export type { ToolSource } from "./loop/toolset.js";
export { PrebuiltWorkflow } from "./prebuilt-workflow.js";
export { ReActLoop, type ReActLoopOptions } from "./react-loop.js";
export { agentTool, agentTools } from "./remote/agent-tool.js";
export { CallAgentNode, type CallAgentNodeOptions } from "./remote/call-agent-node.js";
