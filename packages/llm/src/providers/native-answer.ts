// Which models are held to an output schema by their provider's own means. The rest get the answer tool.
import type { ModelCallRequest } from "../call/request.js";
import { withItems } from "../call/tool-specs.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import { ANTHROPIC_RULES, closedSchema, OPENAI_RULES } from "./closed-schema.js";
import type { ReplyFormat } from "./formats/wire-format.js";

/** A gateway may put a prefix before the name. gpt-oss runs on other servers. */
const OPENAI_MODEL = /(^|[/:])(gpt-\d|o\d\b|codex-)/i;

/** A request that the provider itself holds to the output schema. */
export interface NativeAnswer {
  request: ModelCallRequest;
  replyFormat: ReplyFormat;
}

/**
 * Undefined where the provider has no such means for this request. It looks at the tools and not at the tool choice,
 * so that the instructions stay the same through a turn.
 */
export function nativeAnswer(request: ModelCallRequest, config: ChatModelClientConfig): NativeAnswer | undefined {
  const { outputSchema: schema, tools, systemPrompt } = request;
  const { provider, model } = config;
  if (!schema || provider === "deepseek") return undefined;
  if (provider === "anthropic") {
    // Other servers speak this API too, and may pass over the schema in silence.
    const closed = /claude/i.test(model) ? closedSchema(schema, ANTHROPIC_RULES) : undefined;
    return closed && { request, replyFormat: { schema: closed } };
  }
  // By the name, since an Azure deployment or a base URL may lead to any maker's model.
  if ((provider === "openai" || provider === "azure") && OPENAI_MODEL.test(model)) {
    const closed = closedSchema(schema, OPENAI_RULES);
    return { request, replyFormat: { schema: closed ?? Object(withItems(schema)), strict: closed !== undefined } };
  }
  // Gemini 2 and Mistral refuse a schema beside tools. Ollama and vLLM take both, and then no tool can be called.
  const worksBesideTools = provider === "google" && /gemini-([3-9]|\d\d)\b/.test(model);
  if (tools.length > 0 && !worksBesideTools) return undefined;
  // These servers hold the tokens to the schema without showing it to the model, or ignore all or part of it.
  const shown = `Give your answer as JSON that fits this schema, with nothing around it:\n${JSON.stringify(schema)}`;
  return {
    request: { ...request, systemPrompt: [systemPrompt, shown].filter(Boolean).join("\n\n") },
    replyFormat: { schema },
  };
}
