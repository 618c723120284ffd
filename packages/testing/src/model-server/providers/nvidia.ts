import { ProviderError } from "../../model/provider-rules.js";
import { parseJson } from "../../wire/json.js";
import { randomId } from "../formats/signatures.js";
import { chatShapes, eachCall, eachPart } from "./chat-rules.js";
import { CHAT_FIELDS } from "./openai.js";
import { chatProvider, isOneOf, unknownKeys } from "./provider.js";

const FIELDS = `${CHAT_FIELDS} nvext chat_template_kwargs top_k min_p min_tokens repetition_penalty`;

/** NVIDIA's hosted models. */
export const nvidiaProvider = chatProvider({
  model: "meta/llama-3.3-70b-instruct",
  agentProvider: "nvidia",
  basePath: "/v1",
  badKey: (missing) => new ProviderError(missing ? 401 : 403, missing ? "Unauthorized" : "Authorization failed"),
  // Source: the tracker of hidenobunagai/nvidia-nim-provider.
  errorBody: ({ status, message }) => ({
    error: { message, type: status < 500 ? "BadRequestError" : "InternalServerError", param: null, code: status },
  }),
  // Too long for OpenAI, which matters when a conversation moves there.
  newCallId: () => `chatcmpl-tool-${randomId(32)}`,
  // The wording of both is unconfirmed.
  quotaError: () => new ProviderError(402, "Cloud credits expired - Please contact NVIDIA representatives"),
  tooLong: (tokens, limit) =>
    `This model's maximum context length is ${limit} tokens. However, your request has ${tokens} input tokens. ` +
    "Please reduce the length of the input messages.",

  rules: [
    // Source: the tracker of Gitlawb/openclaude. The list of fields varies by model, and is unconfirmed.
    ({ body }) => unknownKeys(body, FIELDS).map((key) => `Validation: Unsupported parameter(s): \`${key}\``),
    ...chatShapes(),

    // Both unconfirmed.
    eachPart(({ type }) => !isOneOf(type, "text image_url video_url input_audio") && `Unknown part type: ${type}`),
    eachCall(
      (call, path) =>
        parseJson(call.function.arguments) === undefined && `${path}.function.arguments is not valid JSON.`,
    ),
  ],
});
