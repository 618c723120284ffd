// The names and attributes of spans, by the OpenTelemetry GenAI conventions as of v1.41. They are written out because
// the package of constants does not keep those that are still in development.
import type { ActivityEvent } from "@bradk/core";
import { type Attributes, SpanKind } from "@opentelemetry/api";
import { asAttribute, type Disclosure, inputMessages, outputMessages } from "./content.js";

/** Where LangChain's name for a provider is not the conventions'. */
const PROVIDERS: Record<string, string> = {
  google: "gcp.gemini",
  google_genai: "gcp.gemini",
  google_vertexai: "gcp.vertex_ai",
  azure: "azure.ai.openai",
  amazon_bedrock: "aws.bedrock",
  mistral: "mistral_ai",
  xai: "x_ai",
};

/** For each kind of activity: how its span's name starts, its kind, the attribute for its name, and its `error.type`. */
export const ACTIVITIES = {
  model: { verb: "chat", kind: SpanKind.CLIENT, nameKey: "gen_ai.request.model", errorType: "model_error" },
  tool: { verb: "execute_tool", kind: SpanKind.INTERNAL, nameKey: "gen_ai.tool.name", errorType: "tool_error" },
  agent: { verb: "invoke_agent", kind: SpanKind.CLIENT, nameKey: "gen_ai.agent.name", errorType: "remote_error" },
  node: { verb: "node", kind: SpanKind.INTERNAL, nameKey: "bradk.node.name", errorType: "node_error" },
};

/** The span that the start of an activity opens. */
export function spanStart({ type, name, provider, input }: ActivityEvent, show: Disclosure) {
  const { verb, kind, nameKey } = ACTIVITIES[type];
  const subject = show.names[type] ? name : undefined;
  const attributes: Attributes = {
    "gen_ai.operation.name": type === "node" ? undefined : verb,
    [nameKey]: subject,
    "gen_ai.provider.name": provider && (PROVIDERS[provider] ?? provider),
    "gen_ai.tool.type": type === "tool" ? "function" : undefined,
    "gen_ai.tool.call.arguments": show.content && type === "tool" ? asAttribute(input) : undefined,
    "gen_ai.input.messages": show.content && (type === "model" || type === "agent") ? inputMessages(input) : undefined,
  };
  return { name: subject ? `${verb} ${subject}` : verb, kind, attributes };
}

/** The attributes that the end of an activity adds. */
export function endAttributes({ type, output, usage, paused }: ActivityEvent, show: Disclosure): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage?.inputTokens,
    "gen_ai.usage.output_tokens": usage?.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage?.cachedTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage?.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage?.reasoningTokens,
    "bradk.usage.cost": usage?.cost,
    "bradk.paused": paused,
    "gen_ai.tool.call.result": show.content && type === "tool" ? asAttribute(output) : undefined,
    "gen_ai.output.messages": show.content && type !== "tool" ? outputMessages(output) : undefined,
  };
}
