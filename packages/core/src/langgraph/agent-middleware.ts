/** LangChain's own middleware that wraps a model's call and leaves its reply as it is. */
const LEAVES_REPLY = new Set([
  "BedrockPromptCachingMiddleware",
  "ContextEditingMiddleware",
  "DynamicSystemPromptMiddleware",
  "LLMToolSelector",
  "PromptCachingMiddleware",
  "modelFallbackMiddleware",
  "modelRetryMiddleware",
  "todoListMiddleware",
]);

/** Whether this is an agent of `createAgent` with a `wrapModelCall` that may change what its model wrote. */
export function mayRewriteReplies(agent: object): boolean {
  const middleware: { name: string; wrapModelCall?: unknown }[] = Object(agent).options?.middleware ?? [];
  return middleware.some(({ name, wrapModelCall }) => wrapModelCall && !LEAVES_REPLY.has(name));
}
