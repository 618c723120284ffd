import { ProviderError } from "../../model/provider-rules.js";
import type { ChatBody } from "../formats/chat-completions.js";
import { randomId } from "../formats/signatures.js";
import { chatShapes, eachMessage, eachPart } from "./chat-rules.js";
import { chatProvider, DEFAULT_REASONING, isOneOf } from "./provider.js";

const UNREADABLE = "Failed to deserialize the JSON body into the target type:";

// Thinking is on by default. Source: api-docs.deepseek.com/guides/thinking_mode, as the tracker of
// SillyTavern/SillyTavern quotes it.
function thinks({ model, thinking }: ChatBody): boolean {
  return thinking ? thinking.type !== "disabled" : model !== "deepseek-chat";
}

/** DeepSeek's Chat Completions. */
export const deepseekProvider = chatProvider({
  model: "deepseek-v4-flash",
  agentProvider: "deepseek",
  basePath: "/v1",
  pathPrefix: /^(\/v1|\/beta)?$/,
  badKey: () =>
    new ProviderError(401, "Authentication Fails, Your api key is invalid", { type: "authentication_error" }),
  reasoning: ({ body }, scripted) => (thinks(body) ? (scripted ?? DEFAULT_REASONING) : undefined),
  alwaysUsage: true,
  usageFields: ({ inputTokens, cachedTokens }) => ({
    prompt_cache_hit_tokens: cachedTokens,
    prompt_cache_miss_tokens: inputTokens - cachedTokens,
  }),
  newCallId: () => `call_00_${randomId()}`,
  quotaError: () => new ProviderError(402, "Insufficient Balance", { type: "unknown_error" }),
  tooLong: (tokens, limit) =>
    `This model's maximum context length is ${limit} tokens. However, you requested ${tokens} tokens ` +
    `(${tokens} in the messages, 0 in the completion). Please reduce the length of the messages or completion.`,

  rules: [
    ...chatShapes(),

    // Source: the tracker of skye-harris/hass_local_openai_llm.
    ({ body }) =>
      thinks(body) &&
      body.messages.some((message) => message.tool_calls && typeof message.reasoning_content !== "string") &&
      "The `reasoning_content` in the thinking mode must be passed back to the API.",

    // Source: the tracker of deepseek-ai/DeepSeek-V3.
    ({ body, request: { toolChoice = "auto" } }) =>
      thinks(body) && !isOneOf(toolChoice, "auto none") && "Thinking mode does not support this tool_choice",

    // Both quoted in client code.
    ({ body }) => body.response_format?.type === "json_schema" && "This response_format type is unavailable now",
    eachPart(
      ({ type }, path) => type !== "text" && `${UNREADABLE} ${path}: unknown variant \`${type}\`, expected \`text\``,
    ),

    // Quoted in client code.
    eachMessage(
      ({ role }, index) =>
        role === "developer" && `${UNREADABLE} messages[${index}].role: unknown variant \`developer\``,
    ),

    // Quoted in client code.
    ({ body, server: { maxOutputTokens: limit = Infinity } }) =>
      (body.max_tokens ?? 0) > limit && `Invalid max_tokens value, the valid range of max_tokens is [1, ${limit}]`,
  ],
});
