export { AgentApplication, type ListenOptions, type RunningAgent } from "./application/agent-application.js";
export type { AgentApplicationOptions, ProjectOptions } from "./application/options.js";
export { loadEnvironment } from "./application/project.js";
export type { Submit, SubmitOptions, SubmittedTask } from "./application/submit.js";
export type { Authenticate } from "./http/auth.js";
export type { AskedQuestion, OnQuestion } from "./push/question-sender.js";
