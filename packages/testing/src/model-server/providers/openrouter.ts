import { ProviderError } from "../../model/provider-rules.js";
import { randomId, sign, verify } from "../formats/signatures.js";
import { halves } from "../formats/wire-format.js";
import { callsOfThisTurn, chatShapes, eachMessage } from "./chat-rules.js";
import { chatProvider, DEFAULT_REASONING } from "./provider.js";

const FORMAT = "google-gemini-v1";

// Source: the tracker of OpenRouterTeam/typescript-sdk. The body is quoted in client code.
function notPreserved(upstream: string): ProviderError {
  const raw =
    `Gemini models require OpenRouter reasoning details to be preserved in each request. ` +
    `Upstream error: ${upstream}`;
  return new ProviderError(400, `Provider returned error: ${raw}`, {
    message: "Provider returned error",
    metadata: { raw, provider_name: "Google AI Studio" },
  });
}

function errorBody({ status, message, fields }: ProviderError) {
  return { error: { code: status, message, ...fields } };
}

/** OpenRouter, in front of a thinking model. */
export const openrouterProvider = chatProvider({
  model: "google/gemini-3.8-flash",
  basePath: "/api/v1",
  badKey: (missing) => new ProviderError(401, missing ? "No auth credentials found" : "User not found."),
  reasoning: (_incoming, scripted) => scripted ?? DEFAULT_REASONING,
  // A stream has the text of one detail in fragments, which share its index.
  reasoningFields(reasoning, { toolCalls }) {
    const readable = (text: string) => ({ type: "reasoning.text", text, format: FORMAT, index: 0 });
    const data = sign("openrouter", randomId());
    const encrypted = { type: "reasoning.encrypted", data, id: toolCalls[0]?.id, format: FORMAT, index: 1 };
    return {
      whole: { reasoning, reasoning_details: [readable(reasoning), encrypted] },
      deltas: [
        ...halves(reasoning).map((half) => ({ reasoning: half, reasoning_details: [readable(half)] })),
        { reasoning_details: [encrypted] },
      ],
    };
  },
  ping: "OPENROUTER PROCESSING",
  errorBody,
  streamError: (error) => ({
    object: "chat.completion.chunk",
    ...errorBody(error),
    choices: [{ index: 0, delta: { content: "" }, finish_reason: "error" }],
  }),
  newCallId: () => `tool_${randomId()}`,
  // Source: the tracker of continuedev/continue.
  quotaError: () =>
    new ProviderError(402, "Insufficient credits. Add more using https://openrouter.ai/settings/credits"),
  // Source: packages/ai/src/utils/overflow.ts in badlogic/pi-mono.
  tooLong: (tokens, limit) =>
    `This endpoint's maximum context length is ${limit} tokens. However, you requested about ${tokens} tokens.`,

  rules: [
    ...chatShapes(),
    eachMessage(({ reasoning_details: details }) =>
      details?.map(
        ({ type, data }) =>
          type === "reasoning.encrypted" && !verify("openrouter", data) && notPreserved("Corrupted thought signature."),
      ),
    ),
    ({ body, model }) =>
      model.startsWith("google/") &&
      callsOfThisTurn(body).some(({ reasoning_details: details }) => !details?.some(({ data }) => data)) &&
      notPreserved("Function call is missing a thought_signature in functionCall parts."),
  ],
});
