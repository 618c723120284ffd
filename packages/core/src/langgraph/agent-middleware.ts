// Whether an agent of `createAgent` may change what its model wrote, so that the tokens must not be shown.
import { hasAgentsAnswer } from "./channels.js";
import { asPregel } from "./pregel-graph.js";

/** The node in which it calls its model. */
export const MODEL_NODE = "model_request";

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

/** Takes an agent, or any compiled graph. An agent's graph shows that some `wrapModelCall` is there, but not whose. */
export function mayRewriteReplies(agent: object): boolean {
  if ("graph" in agent) {
    const middleware: { name: string; wrapModelCall?: unknown }[] = Object(agent).options?.middleware ?? [];
    return middleware.some(({ name, wrapModelCall }) => wrapModelCall && !LEAVES_REPLY.has(name));
  }
  const { nodes, channels } = asPregel(agent);
  const hasHook = Object.keys(nodes).some((name) => /\.after_(model|agent)$/.test(name));
  return MODEL_NODE in nodes && (hasHook || hasAgentsAnswer(channels));
}
