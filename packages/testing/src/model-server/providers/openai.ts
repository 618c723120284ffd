import { ProviderError } from "../../model/provider-rules.js";
import type { ChatBody } from "../formats/chat-completions.js";
import { randomId } from "../formats/signatures.js";
import type { Rule } from "../formats/wire-format.js";
import { chatShapes, eachCall, eachPart } from "./chat-rules.js";
import { strictResponses } from "./openai-responses.js";
import * as openai from "./openai-rules.js";
import { chatProvider, isOneOf, type Provider } from "./provider.js";

/** The fields of a Chat Completions request. Source: ChatCompletionCreateParams in the openai package. */
export const CHAT_FIELDS = `messages model audio frequency_penalty function_call functions logit_bias logprobs
  max_completion_tokens max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty
  prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed
  service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity
  web_search_options`;

// Source: the ChatCompletion*MessageParam types in the openai package.
const PART_TYPES: Record<string, string> = { user: "text image_url input_audio file", assistant: "text refusal" };

const RULES: Rule<ChatBody>[] = [
  ({ body }) => openai.unknownParameters(body, CHAT_FIELDS),
  ...chatShapes(),

  // From GPT-5.6 the default effort counts too. Source: the trackers of BerriAI/litellm, onyx-dot-app/onyx and
  // openai/openai-openapi.
  ({ body, model }) =>
    openai.gptTraits(model).version >= 5.4 &&
    !!body.tools?.length &&
    openai.gptTraits(model, body.reasoning_effort).reasons &&
    openai.invalid(
      "reasoning_effort",
      `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function ` +
        "tools, use /v1/responses or set reasoning_effort to 'none'.",
    ),
  ({ body, model }) => openai.checkSampling(model, "reasoning_effort", body.reasoning_effort, body.temperature),

  // Source: the notes on max_tokens and stream_options in the openai package.
  ({ body, model }) => [
    openai.gptTraits(model).canReason &&
      body.max_tokens != null &&
      openai.invalid(
        "max_tokens",
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        "unsupported_parameter",
      ),
    body.stream_options && !body.stream && "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
  ],

  // Quoted in client code.
  ({ body }) =>
    body.parallel_tool_calls !== undefined &&
    !body.tools &&
    "Invalid value for 'parallel_tool_calls': 'parallel_tool_calls' is only allowed when 'tools' are specified.",

  // Quoted in client code.
  ({ body, server: { maxOutputTokens: limit = Infinity } }) => {
    const asked = body.max_completion_tokens ?? body.max_tokens ?? 0;
    return (
      asked > limit &&
      `max_tokens is too large: ${asked}. This model supports at most ${limit} completion tokens, whereas you ` +
        `provided ${asked}.`
    );
  },

  // Source: the tracker of vishalmysore/Tools4AI.
  ({ body: { tools = [] } }) =>
    tools.length > 128 &&
    openai.invalid(
      "tools",
      "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length " +
        `${tools.length} instead.`,
      "array_above_max_length",
    ),
  ({ body }) => body.tools?.map((tool, index) => openai.checkFunction(tool.function, `tools[${index}].function`)),
  ({ body: { response_format: format }, model }) =>
    format?.type === "json_schema" && [
      // Source: the guide to structured outputs, which starts at GPT-4o.
      /^gpt-(3|4(-|$))/.test(model) &&
        openai.invalid(
          "response_format",
          "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.",
        ),
      openai.checkReplySchema(format.json_schema ?? {}, "response_format.json_schema"),
    ],

  // Source: ResponseFormatJSONObject in the openai package, which asks for the instruction.
  ({ body, request }) =>
    body.response_format?.type === "json_object" &&
    !request.messages.some(({ text }) => /json/i.test(text)) &&
    "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'.",

  // Quoted in client code.
  eachCall(
    ({ id }, path) =>
      id?.length > 40 &&
      `Invalid '${path}.id': string too long. Expected a string with maximum length 40, but got a string with ` +
        `length ${id.length} instead.`,
  ),
  eachPart(({ type, image_url: image, file }, path, { role }) => [
    !isOneOf(type, PART_TYPES[role] ?? "text") &&
      openai.invalid(
        `${path}.type`,
        `Invalid value: '${type}' is not allowed in a message with role '${role}'.`,
        "invalid_value",
      ),
    openai.checkImage(image?.url, path),
    file && openai.checkFile(file, `${path}.file`, /^application\/pdf$/),
  ]),
];

/** OpenAI, with Chat Completions and Responses. */
export const openaiProvider = chatProvider({
  model: "gpt-6-luna",
  basePath: "/v1",
  otherFormats: [strictResponses],
  badKey: (missing) =>
    missing
      ? new ProviderError(401, "You didn't provide an API key.")
      : new ProviderError(401, "Incorrect API key provided.", { code: "invalid_api_key" }),
  rules: RULES,
  // Chat Completions never shows the reasoning.
  reasoning: () => undefined,
  newCallId: () => `call_${randomId()}`,
});

/** Azure OpenAI's v1 API, which has OpenAI's rules. A deployment is taken to be named after its model. */
export const azureProvider: Provider = {
  ...openaiProvider,
  agentProvider: "azure",
  basePath: "/openai/v1",
  keyVariable: "AZURE_OPENAI_API_KEY",
  keyHeaders: ["api-key", "authorization"],
  badKey: () =>
    new ProviderError(401, "Access denied due to invalid subscription key or wrong API endpoint.", { code: "401" }),
};
