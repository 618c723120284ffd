export { AgentApplication, type ListenOptions, type RunningAgent } from "./application/agent-application.js";
export { loadEnvironment } from "./application/environment.js";
export type { AgentApplicationOptions, ProjectOptions } from "./application/options.js";
export type { Authenticate } from "./http/auth.js";
