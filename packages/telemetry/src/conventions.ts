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

/** `error.type` for each kind of activity. */
export const ERROR_TYPES = { node: "node_error", model: "model_error", tool: "tool_error", agent: "remote_error" };

interface SpanStart {
  name: string;
  kind: SpanKind;
  attributes: Attributes;
}

/** The span that the start of an activity opens. */
export function spanStart({ type, name, provider, input }: ActivityEvent, show: Disclosure): SpanStart {
  const operation = (verb: string, subject: string | undefined, kind: SpanKind, attributes: Attributes) => ({
    name: subject ? `${verb} ${subject}` : verb,
    kind,
    attributes: { "gen_ai.operation.name": verb, ...attributes },
  });
  switch (type) {
    case "model":
      return operation("chat", name, SpanKind.CLIENT, {
        "gen_ai.provider.name": provider && (PROVIDERS[provider] ?? provider),
        "gen_ai.request.model": name,
        "gen_ai.input.messages": show.content ? inputMessages(input) : undefined,
      });
    case "tool": {
      const tool = show.toolNames ? name : undefined;
      return operation("execute_tool", tool, SpanKind.INTERNAL, {
        "gen_ai.tool.name": tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.arguments": show.content ? asAttribute(input) : undefined,
      });
    }
    case "agent":
      return operation("invoke_agent", name, SpanKind.CLIENT, {
        "gen_ai.agent.name": name,
        "gen_ai.input.messages": show.content ? inputMessages(input) : undefined,
      });
    case "node":
      return show.nodeNames
        ? { name: `node ${name}`, kind: SpanKind.INTERNAL, attributes: { "bradk.node.name": name } }
        : { name: "node", kind: SpanKind.INTERNAL, attributes: {} };
  }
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
