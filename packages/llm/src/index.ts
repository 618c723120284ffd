export type { ChatInput, ModelCallRequest } from "./call/request.js";
export { ChatModelClient } from "./chat-model-client.js";
export type { BatchOptions, CallOptions, ChatModelClientOptions, InvokeOptions } from "./client-options.js";
export type { CallLimits } from "./config/call-limits.js";
export { ChatModelClientConfig, type ChatModelClientConfigFields } from "./config/chat-model-client-config.js";
export type { ModelSection, ModelSources } from "./config/environment.js";
export type { ModelProvider } from "./config/provider-names.js";
export type { Middleware, ToolCallRequest, Wrapper } from "./middleware/middleware.js";
