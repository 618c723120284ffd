import { ProviderError } from "../../model/provider-rules.js";
import { randomId } from "../formats/signatures.js";
import type { Problem } from "../formats/wire-format.js";
import { chatShapes, eachCall, eachMessage, eachPart } from "./chat-rules.js";
import { chatProvider, isOneOf, unknownKeys } from "./provider.js";

// Source of these lists: docs/models in mistralai/client-python. That `stream_options` and
// `max_completion_tokens` get a 422: the trackers of avante-corp/avante.nvim and editor-code-assistant/eca.
const FIELDS = `model temperature top_p max_tokens stream stop random_seed metadata messages response_format tools
  tool_choice presence_penalty frequency_penalty n prediction parallel_tool_calls reasoning_effort prompt_mode
  guardrails prompt_cache_key safe_prompt`;
const MESSAGE_FIELDS: Record<string, string> = {
  system: "role content",
  user: "role content",
  assistant: "role content tool_calls prefix",
  tool: "role content tool_call_id name",
};
const PART_TYPES = "text image_url document_url reference file thinking input_audio";

const MAY_FOLLOW: Record<string, string> = {
  system: "system user",
  user: "system user assistant",
  tool: "assistant tool",
};

// A 422 has a list of faults where the other errors have their message.
function unprocessable(type: string, msg: string, ...where: (string | number)[]): ProviderError {
  const loc = ["body", ...where];
  return new ProviderError(422, `${loc.join(".")}: ${msg}`, { message: { detail: [{ type, loc, msg }] } });
}

function extraInputs(object: object, known: string, ...where: (string | number)[]): Problem {
  return unknownKeys(object, known).map((key) =>
    unprocessable("extra_forbidden", "Extra inputs are not permitted", ...where, key),
  );
}

function outOfOrder(message: string): ProviderError {
  return new ProviderError(400, message, { type: "invalid_request_message_order", code: "3230" });
}

/** Mistral's Chat Completions. */
export const mistralProvider = chatProvider({
  model: "mistral-large-latest",
  basePath: "/v1",
  badKey: () => new ProviderError(401, "Unauthorized"),
  reasoning: () => undefined,
  wholeCalls: true,
  alwaysUsage: true,
  errorBody: ({ status, message, fields }) => ({
    object: "error",
    message,
    type: status < 500 ? "invalid_request_error" : "internal_server_error",
    param: null,
    code: null,
    ...fields,
  }),
  newCallId: () => randomId(9),
  // Unconfirmed.
  quotaError: () => new ProviderError(429, "Service tier capacity exceeded for this model."),
  // Quoted in client code.
  tooLong: (tokens, limit) =>
    `Prompt contains ${tokens} tokens and 0 draft tokens, too large for model with ${limit} maximum context length`,

  rules: [
    ({ body }) => extraInputs(body, FIELDS),
    eachMessage((message, index) => {
      const known = MESSAGE_FIELDS[message.role];
      if (!known)
        return unprocessable("union_tag_invalid", `Input tag '${message.role}' is not expected`, "messages", index);
      return [
        extraInputs(message, known, "messages", index, message.role),
        message.tool_calls?.map((call, position) =>
          extraInputs(call, "id type function index", "messages", index, "assistant", "tool_calls", position),
        ),
      ];
    }),
    // Mistral's own `file` part has only an id.
    eachPart(
      ({ type, file }, path) =>
        (!isOneOf(type, PART_TYPES) || !!file) &&
        unprocessable("union_tag_invalid", `Input '${type}' is not expected`, path),
    ),
    ...chatShapes("none auto any required"),

    // Quoted in client code.
    ({ request }) => request.responseFormat && request.tools.length > 0 && "Cannot use json response type with tools",

    // Source: the trackers of avante-corp/avante.nvim and karthink/gptel.
    eachCall(
      ({ id }) =>
        !/^[a-zA-Z0-9]{9}$/.test(id) && `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`,
    ),

    // Source: the trackers of datapizza-labs/datapizza-ai, charmbracelet/crush and 0xPlaygrounds/rig. That a system
    // message may not follow an assistant's or a tool's is quoted in client code.
    ({ body: { messages } }) =>
      messages.map(({ role, prefix }, index) => {
        const before = messages[index - 1]?.role;
        const after = MAY_FOLLOW[role];
        return [
          before && after && !isOneOf(before, after) && outOfOrder(`Unexpected role '${role}' after role '${before}'`),
          index === messages.length - 1 &&
            role === "assistant" &&
            !prefix &&
            outOfOrder("Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant"),
        ];
      }),

    // Quoted in client code.
    eachMessage(
      ({ role, content, tool_calls: calls }) =>
        role === "assistant" &&
        !content?.length &&
        !calls &&
        "Assistant message must have either content or tool_calls, but not none.",
    ),
  ],
});
