export { AgentApplication, type ListenOptions, type RunningAgent } from "./agent-application.js";
export type { Authenticate } from "./http/auth.js";
export type { AgentApplicationOptions } from "./served-agent.js";
export type { ProjectOptions } from "./startup/project.js";
