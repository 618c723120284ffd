import type { Part } from "@google/genai";
import { ProviderError } from "../../model/provider-rules.js";
import { isObject } from "../../wire/json.js";
import { type GoogleBody, google, writeCandidate } from "../formats/google.js";
import { randomId } from "../formats/signatures.js";
import type { Problem, Rule } from "../formats/wire-format.js";
import {
  checkJsonBesideTools,
  checkSignature,
  GEMINI_TOOL_NAME,
  missingSignature,
  newSignature,
  unknownNames,
} from "./gemini-rules.js";
import { DEFAULT_REASONING, isOneOf, type Provider, subschemas } from "./provider.js";

// Source of these lists: Schema, Part, FunctionDeclaration and GenerationConfig in @google/genai.
const FIELDS = `model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent
  serviceTier`;
const SCHEMA_FIELDS = `anyOf default description enum example format items maxItems maxLength maxProperties maximum
  minItems minLength minProperties minimum nullable pattern properties propertyOrdering required title type`;
const PART_DATA = `text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall
  toolResponse`;
const PART_FIELDS = `${PART_DATA} thought thoughtSignature mediaResolution videoMetadata partMetadata`;
const TOOL_FIELDS = "name description behavior parameters parametersJsonSchema response responseJsonSchema";
const GENERATION_FIELDS = `candidateCount frequencyPenalty logprobs maxOutputTokens mediaResolution presencePenalty
  responseFormat responseJsonSchema responseLogprobs responseMimeType responseModalities responseSchema seed
  speechConfig stopSequences temperature thinkingConfig topK topP`;

// Unconfirmed.
const MEDIA_TYPES = /^(image\/(png|jpeg|webp|heic|heif)|application\/(pdf|json)|(audio|video|text)\/[\w.+-]+)$/;

type Turn = GoogleBody["contents"][number];
const callsOf = (turn?: Turn) => turn?.parts.flatMap((part) => part.functionCall ?? []) ?? [];
const resultsOf = (turn?: Turn) => turn?.parts.flatMap((part) => part.functionResponse ?? []) ?? [];

function eachPart(check: (part: Part, path: string) => Problem): Rule<GoogleBody> {
  return ({ body }) =>
    body.contents.map(({ parts }, i) => parts.map((part, j) => check(part, `contents[${i}].parts[${j}]`)));
}

// The subset of OpenAPI that `parameters` and `responseSchema` take.
function checkOpenApiSchema(root: unknown, rootPath: string): Problem {
  return subschemas(root, [rootPath]).map(([schema, keys]) => {
    const path = keys.join(".");
    const values = Array.isArray(schema.enum) ? schema.enum : [];
    return [
      unknownNames(schema, SCHEMA_FIELDS, path),
      Array.isArray(schema.type) &&
        `Invalid JSON payload received. Unknown name "type" at '${path}': ` +
          "Proto field is not repeating, cannot start list.",
      values.some((value) => typeof value !== "string") && `Invalid value at '${path}.enum' (TYPE_STRING)`,
      // Quoted in client code.
      /^array$/i.test(String(schema.type)) && !schema.items && `* GenerateContentRequest.${path}.items: missing field.`,
    ];
  });
}

const RULES: Rule<GoogleBody>[] = [
  ({ request, query }) =>
    request.stream &&
    new URLSearchParams(query).get("alt") !== "sse" &&
    "Without alt=sse, Gemini streams one JSON array. This server does not.",

  ({ body }) => [
    unknownNames(body, FIELDS),
    unknownNames(body.generationConfig, GENERATION_FIELDS, "generation_config"),
    body.contents.length === 0 && "* GenerateContentRequest.contents: contents is not specified",
    // Source: Content in @google/genai.
    body.contents.map(({ role = "user" }) => !isOneOf(role, "user model") && "Please use a valid role: user, model."),
  ],

  // Source: Part, FunctionCall and FunctionResponse in @google/genai.
  eachPart((part, path) => {
    const { functionCall: call, functionResponse: result, inlineData: file } = part;
    return [
      unknownNames(part, PART_FIELDS, path),
      !Object.keys(part).some((key) => isOneOf(key, PART_DATA)) &&
        `* GenerateContentRequest.${path}.data: required oneof field 'data' must have one initialized field`,
      call && !isObject(call.args ?? {}) && `Invalid value at '${path}.function_call.args'`,
      result && !result.name && `* GenerateContentRequest.${path}.function_response.name: Name cannot be empty.`,
      result && !isObject(result.response) && `Invalid value at '${path}.function_response.response'`,
      file && !MEDIA_TYPES.test(file.mimeType ?? "") && `Unsupported MIME type: ${file.mimeType}`,
      checkSignature(part.thoughtSignature),
    ];
  }),

  // Source: FunctionDeclaration in @google/genai; the trackers of zed-industries/zed and pizza-bot-app/pizza-bot.
  ({ body }) =>
    body.tools?.map(({ functionDeclarations: tools }, i) =>
      tools?.map((tool, j) => {
        const path = `tools[${i}].function_declarations[${j}]`;
        const { parameters, parametersJsonSchema: schema } = tool;
        return [
          unknownNames(tool, TOOL_FIELDS, path),
          !GEMINI_TOOL_NAME.test(tool.name) && `* GenerateContentRequest.${path}.name: Invalid function name.`,
          !!parameters && !!schema && `${path}: parameters and parameters_json_schema are mutually exclusive.`,
          isObject(schema) && schema.type !== "object" && `${path}.parameters_json_schema must describe an object.`,
          checkOpenApiSchema(parameters, `${path}.parameters`),
        ];
      }),
    ),

  // Source: FunctionCallingConfig in @google/genai.
  ({ body }) => {
    const { mode = "AUTO", allowedFunctionNames: names } = body.toolConfig?.functionCallingConfig ?? {};
    return [
      !isOneOf(mode.toUpperCase(), "MODE_UNSPECIFIED AUTO ANY NONE VALIDATED") &&
        `Invalid value at 'tool_config.function_calling_config.mode', "${mode}"`,
      !!names?.length &&
        !isOneOf(mode.toUpperCase(), "ANY VALIDATED") &&
        "Please set allowed_function_names only when function calling mode is ANY.",
    ];
  },

  // Source: GenerateContentConfig in @google/genai.
  ({ body: { generationConfig: { responseSchema, responseJsonSchema, responseMimeType } = {} } }) => [
    !!responseSchema && !!responseJsonSchema && "response_schema must be omitted when response_json_schema is set.",
    !!(responseSchema ?? responseJsonSchema) && !responseMimeType && "A response schema needs a response_mime_type.",
    checkOpenApiSchema(responseSchema, "generation_config.response_schema"),
  ],

  checkJsonBesideTools,

  // The order of turns and the number of results are quoted in client code. The ids are from FunctionResponse in
  // @google/genai; Google may answer badly without them, where this server refuses.
  ({ body: { contents } }) =>
    contents.map((turn, index) => {
      const [calls, before, results] = [callsOf(turn), contents[index - 1], resultsOf(contents[index + 1])];
      if (resultsOf(turn).length > 0 && callsOf(before).length === 0) {
        return "Please ensure that function response turn comes immediately after a function call turn.";
      }
      if (calls.length === 0) return undefined;
      return [
        (!before || before.role === "model") &&
          "Please ensure that function call turn comes immediately after a user turn or after a function " +
            "response turn.",
        results.length !== calls.length &&
          "Please ensure that the number of function response parts is equal to the number of function call parts of " +
            "the function call turn.",
        calls.map(
          ({ id, name }) =>
            !results.some((result) => result.name === name && (!id || result.id === id)) &&
            `No function response has the name and id of the call \`${name}\` (${id ?? "no id"}).`,
        ),
      ];
    }),

  ({ body: { contents }, model }) => {
    const start = contents.findLastIndex((turn) => turn.role !== "model" && resultsOf(turn).length === 0);
    return contents.map(({ parts }, index) => {
      const { functionCall: call, thoughtSignature } = parts.find((part) => part.functionCall) ?? {};
      return index > start && call && !thoughtSignature && missingSignature(model, call.name, index + 1);
    });
  },
];

/** Google's own Gemini API. */
export const googleProvider: Provider<GoogleBody> = {
  ...google,
  model: "gemini-3.8-flash",
  agentProvider: "google",
  basePath: "",
  pathPrefix: /^\/v1(beta|alpha)?$/,
  keyHeaders: ["x-goog-api-key"],
  keyInQuery: true,
  // A wrong key is a 400, not a 401.
  badKey: (missing) =>
    missing
      ? new ProviderError(403, "Method doesn't allow unregistered callers. Please use API Key to call this API.")
      : new ProviderError(400, "API key not valid. Please pass a valid API key.", {
          details: [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: "API_KEY_INVALID" }],
        }),
  rules: RULES,
  toolName: GEMINI_TOOL_NAME,
  newCallId: () => randomId(8),
  reasoning: ({ body }, scripted) =>
    scripted ?? (body.generationConfig?.thinkingConfig?.includeThoughts ? DEFAULT_REASONING : undefined),
  write: (_incoming, answer) => writeCandidate(answer, { thoughtSignature: newSignature() }),
};
