export type { ChatInput, ModelCallRequest } from "./call/request.js";
export { ChatModelClient } from "./client/chat-model-client.js";
export type { BatchOptions, CallOptions, ChatModelClientOptions, InvokeOptions } from "./client/client-options.js";
export type { Middleware, ToolCallRequest, Wrapper } from "./client/middleware.js";
export { ChatModelClientConfig } from "./config/chat-model-client-config.js";
export type { CallLimits, ChatModelClientConfigFields, ModelProvider } from "./config/config-fields.js";
export type { ModelSection, ModelSources } from "./config/environment.js";
