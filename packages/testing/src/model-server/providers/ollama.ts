import { ProviderError } from "../../model/provider-rules.js";
import { isObject } from "../../wire/json.js";
import { type OllamaBody, ollama } from "../formats/ollama.js";
import { randomId } from "../formats/signatures.js";
import type { Rule } from "../formats/wire-format.js";
import { DEFAULT_REASONING, isOneOf, type Provider } from "./provider.js";

const canThink = (model: string) => /qwen3|deepseek-r1|gpt-oss/.test(model);

// The files that are named here are in ollama/ollama.
const RULES: Rule<OllamaBody>[] = [
  // Source: Message and ToolCallFunction in api/types.go.
  ({ body }) =>
    body.messages.map(({ content, images, tool_calls: calls }) => [
      typeof (content ?? "") !== "string" &&
        "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string",
      calls?.some((call) => !isObject(call.function.arguments ?? {})) &&
        "json: cannot unmarshal string into Go struct field ChatRequest.messages.tool_calls.function.arguments",
      images?.some((image) => /[^A-Za-z0-9+/=\r\n]/.test(image)) && "illegal base64 data",
    ]),

  // Quoted in client code.
  ({ request }) =>
    request.messages.some(({ files }) => files?.some(({ mediaType }) => !mediaType.startsWith("image/"))) &&
    new ProviderError(500, "failed to process inputs: image: unknown format"),

  // Source: ThinkValue in api/types.go, and server/routes.go.
  ({ body: { think }, model }) => [
    typeof think === "string" &&
      !isOneOf(think, "high medium low max") &&
      `invalid think value: "${think}" (must be "high", "medium", "low", "max", true, or false)`,
    !!think && !canThink(model) && `"${model}" does not support thinking`,
  ],

  // Source: llm/llama_server.go.
  ({ body: { format } }) =>
    !!format &&
    format !== "json" &&
    !isObject(format) &&
    new ProviderError(500, `invalid format: ${JSON.stringify(format)}; expected "json" or a valid JSON Schema object`),

  // Stricter than Ollama, which takes both and then lets the model call no tool: a client should hear of it.
  // Source: the trackers of ollama/ollama and ollama/ollama-python.
  ({ request }) => request.responseFormat && request.tools.length > 0 && "format keeps the model from calling tools",
];

/** Ollama's own API. */
export const ollamaProvider: Provider<OllamaBody> = {
  ...ollama,
  model: "qwen3",
  agentProvider: "ollama",
  basePath: "",
  keyOptional: true,
  badKey: () => new ProviderError(401, "unauthorized"),
  rules: RULES,
  newCallId: () => `call_${randomId(8)}`,
  reasoning: ({ body, model }, scripted) =>
    scripted ?? (canThink(model) && body.think !== false ? DEFAULT_REASONING : undefined),
};
