import { google } from "../formats/google.js";
import { randomId } from "../formats/signatures.js";
import { callsOfThisTurn, chatShapes, eachCall, eachPart } from "./chat-rules.js";
import {
  checkJsonBesideTools,
  checkSignature,
  GEMINI_TOOL_NAME,
  missingSignature,
  newSignature,
  unknownNames,
} from "./gemini-rules.js";
import { googleProvider } from "./google.js";
import { chatProvider, isOneOf } from "./provider.js";

// That it refuses a field which it does not know, such as `store`, is quoted in client code. The list is unconfirmed.
const FIELDS = `model messages tools tool_choice parallel_tool_calls stream stream_options response_format max_tokens
  max_completion_tokens temperature top_p n stop presence_penalty reasoning_effort service_tier modalities audio user
  extra_body`;

/** Gemini's OpenAI-compatible endpoint. */
export const geminiCompatibleProvider = chatProvider({
  model: googleProvider.model,
  basePath: "/v1beta/openai",
  badKey: googleProvider.badKey,
  reasoning: () => undefined,
  // Of parallel calls, only the first is signed.
  callFields: (index) => (index === 0 ? { extra_content: { google: { thought_signature: newSignature() } } } : {}),
  wholeCalls: true,
  // This endpoint puts its error in a list. Quoted in client code.
  errorBody: (error) => [google.errorBody(error)],
  streamError: google.errorBody,
  toolName: GEMINI_TOOL_NAME,
  newCallId: () => `function-call-${randomId(19)}`,
  quotaError: google.quotaError,
  tooLong: google.tooLong,

  rules: [
    ({ body }) => unknownNames(body, FIELDS),
    ...chatShapes(),
    checkJsonBesideTools,
    eachCall((call) => checkSignature(call.extra_content?.google?.thought_signature)),
    ({ body, model }) =>
      callsOfThisTurn(body).map((message) => {
        const [first] = message.tool_calls ?? [];
        const signed = first?.extra_content?.google?.thought_signature;
        return first && !signed && missingSignature(model, first.function.name, body.messages.indexOf(message) + 1);
      }),

    // Quoted in client code.
    eachPart(({ type }) => !isOneOf(type, "text image_url input_audio") && `Invalid content part type: ${type}`),
  ],
});
