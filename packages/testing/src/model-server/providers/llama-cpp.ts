import { ProviderError } from "../../model/provider-rules.js";
import { parseJson } from "../../wire/json.js";
import { chatCompletions } from "../formats/chat-completions.js";
import { randomId } from "../formats/signatures.js";
import { chatShapes, eachCall, eachPart } from "./chat-rules.js";
import { chatProvider, isOneOf } from "./provider.js";

/** llama.cpp's server, started with `--jinja`. */
export const llamaCppProvider = chatProvider({
  model: "local",
  basePath: "/v1",
  pathPrefix: /^(\/v1)?$/,
  keyOptional: true,
  badKey: () => new ProviderError(401, "Invalid API Key", { type: "authentication_error" }),
  errorBody: ({ status, message, fields }) => ({
    error: { code: status, message, type: status < 500 ? "invalid_request_error" : "server_error", ...fields },
  }),
  // The server reads tool_choice as a string, so the choice of one tool is taken for "auto".
  read: (body, path) =>
    chatCompletions().read(typeof body.tool_choice === "object" ? { ...body, tool_choice: "auto" } : body, path),
  newCallId: () => randomId(32),
  // Source: packages/ai/src/utils/overflow.ts in badlogic/pi-mono.
  tooLong: (tokens, limit) => {
    const problem = `request (${tokens} tokens) exceeds the available context size (${limit} tokens)`;
    return new ProviderError(400, `${problem}, try increasing it`, {
      type: "exceed_context_size_error",
      n_prompt_tokens: tokens,
      n_ctx: limit,
    });
  },

  // Source, where no other is named: tools/server/server-common.cpp in ggml-org/llama.cpp.
  rules: [
    ...chatShapes(),
    eachPart(
      ({ type }) => !isOneOf(type, "text image_url input_audio input_video video_url") && "unsupported content[].type",
    ),
    ({ body: { response_format: format } }) =>
      format &&
      !isOneOf(format.type, "text json_object json_schema") &&
      `response_format type must be one of "text", "json_object" or "json_schema", but got: ${format.type}`,
    ({ body: { messages } }) =>
      messages.at(-1)?.role === "assistant" &&
      messages.at(-2)?.role === "assistant" &&
      "Cannot have 2 or more assistant messages at the end of the list.",

    // It parses the arguments to render the history through a chat template. Quoted in client code.
    eachCall(
      (call) =>
        parseJson(call.function.arguments) === undefined &&
        new ProviderError(500, "Failed to parse tool call arguments as JSON"),
    ),
  ],
});
