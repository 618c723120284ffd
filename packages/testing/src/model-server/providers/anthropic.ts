import { partsOf } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import { isObject } from "../../wire/json.js";
import { type AnthropicBlock, type AnthropicBody, anthropic, blocksOf } from "../formats/anthropic.js";
import { randomId } from "../formats/signatures.js";
import type { Problem, Rule } from "../formats/wire-format.js";
import { applyCache, isThinking, promptOf } from "./anthropic-prompt.js";
import { claudeTraits, THINKING_RULES, writeThinkingMessage } from "./anthropic-thinking.js";
import { COMMON_IMAGES, isOneOf, type Provider, subschemas, unknownKeys } from "./provider.js";

// Source of these lists: MessageCreateParams and the *BlockParam types in @anthropic-ai/sdk.
const FIELDS = `model max_tokens messages cache_control container diagnostics inference_geo metadata output_config
  service_tier speed stop_sequences stream system thinking tool_choice tools temperature top_p top_k`;
const BLOCK_FIELDS: Record<string, string> = {
  text: "text citations cache_control",
  image: "source transformations cache_control",
  document: "source title context citations cache_control",
  tool_use: "id name input caller toolset_name cache_control",
  tool_result: "tool_use_id content is_error status toolset_name cache_control",
  thinking: "thinking signature",
  redacted_thinking: "data",
};
const MEDIA_TYPES: Record<string, string> = {
  "image base64": COMMON_IMAGES,
  "document base64": "application/pdf",
  "document text": "text/plain",
};

const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const CALL_ID = /^[a-zA-Z0-9_-]+$/;

function extraInputs(object: object, known: string, path = ""): Problem {
  return unknownKeys(object, known).map((key) => `${path}${key}: Extra inputs are not permitted`);
}

function checkBlock(block: AnthropicBlock, path: string): Problem {
  const { type, source } = block;
  const known = BLOCK_FIELDS[type];
  if (!known) return `${path}: Input tag '${type}' found using 'type' does not match any of the expected tags`;
  const mediaTypes = MEDIA_TYPES[`${type} ${source?.type}`];
  return [
    extraInputs(block, `type ${known}`, `${path}.${type}.`),
    mediaTypes &&
      !isOneOf(source?.media_type, mediaTypes) &&
      `${path}.${type}.source.${source?.type}.media_type: Input should be one of: ${mediaTypes}`,
    type === "tool_use" && !isObject(block.input) && `${path}.tool_use.input: Input should be a valid dictionary`,
    // Both quoted in client code.
    type === "text" && !block.text?.trim() && `${path}: text content blocks must contain non-whitespace text`,
    type === "tool_use" &&
      !CALL_ID.test(block.id ?? "") &&
      `${path}.tool_use.id: String should match pattern '${CALL_ID.source}'`,
    partsOf(block.content).map((inner, index) => checkBlock(inner, `${path}.${type}.content.${index}`)),
  ];
}

// Messages of one role in a row are one turn. Source: MessageCreateParams in @anthropic-ai/sdk.
function turnsOf({ messages }: AnthropicBody) {
  const turns: { role: string; index: number; blocks: AnthropicBlock[] }[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    if (turns.at(-1)?.role !== role) turns.push({ role, index, blocks: [] });
    turns.at(-1)?.blocks.push(...blocksOf(content));
  }
  return turns;
}

const callIds = (blocks: AnthropicBlock[] = []) => blocks.filter(({ type }) => type === "tool_use").map(({ id }) => id);

// Source: "JSON Schema limitations" and "Schema complexity limits" in Anthropic's guide to structured outputs. The
// errors for objects, bounds, oneOf and complexity are quoted in client code.
function checkOutputSchema(root: unknown): Problem {
  const all = subschemas(root);
  const bounds =
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems";
  const faults = all.map(([schema, path]) => {
    const { type, $ref, oneOf, additionalProperties, minItems = 0 } = schema;
    const bound = Number(minItems) > 1 ? "minItems" : Object.keys(schema).find((key) => isOneOf(key, bounds));
    if (bound) return `For '${type}' type, property '${bound}' is not supported`;
    if (oneOf) return "Schema type 'oneOf' is not supported";
    if (typeof $ref === "string" && `#/${path.join("/")}/`.startsWith(`${$ref}/`))
      return "Recursive schemas are not supported";
    const isOpen = [type].flat().includes("object") && additionalProperties !== false;
    return isOpen && "For 'object' type, 'additionalProperties' must be explicitly set to false";
  });
  const optional = all.flatMap(([{ properties, required }]) =>
    Object.keys(properties ?? {}).filter((name) => ![required].flat().includes(name)),
  );
  const unions = all.filter(([{ anyOf, type }]) => anyOf ?? Array.isArray(type));
  return [
    faults.map((fault) => fault && `output_config.format.schema: ${fault}`),
    (optional.length > 24 || unions.length > 16) && "Schema is too complex for compilation.",
  ];
}

const RULES: Rule<AnthropicBody>[] = [
  ({ request }) => !request.headers["anthropic-version"] && "anthropic-version: header is required",
  ({ body }) => [
    extraInputs(body, FIELDS),
    body.messages.map((message, index) => extraInputs(message, "role content", `messages.${index}.`)),
    !isOneOf(body.service_tier ?? "auto", "auto standard_only") &&
      "service_tier: Input should be 'auto' or 'standard_only'",
    // Source: OutputConfig in @anthropic-ai/sdk.
    !isOneOf(body.output_config?.effort ?? "high", "low medium high xhigh max") &&
      "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'",
  ],

  // The guide to structured outputs lists no model before 4.5. The wording is unconfirmed.
  ({ body: { output_config: output }, model }) =>
    output?.format && [
      claudeTraits(model).version < 4.5 && `'${model}' does not support output format.`,
      checkOutputSchema(output.format.schema),
    ],

  // Source: MessageCreateParams in @anthropic-ai/sdk, and the page of Fable 5.1 for the limit.
  ({ body: { max_tokens: asked }, model, server }) => {
    const limit = server.maxOutputTokens ?? (claudeTraits(model).version > 4.5 ? 128_000 : 64_000);
    if (asked === undefined) return "max_tokens: Field required";
    return (
      asked > limit &&
      `max_tokens: ${asked} > ${limit}, which is the maximum allowed number of output tokens for ${model}`
    );
  },

  // Source: platform.claude.com/docs/en/models/fable-5-1/whats-new-fable-5-1.
  ({ body: { temperature = 1, top_p, top_k }, model }) =>
    claudeTraits(model).version >= 5 &&
    (temperature !== 1 || (top_p ?? 1) !== 1 || top_k !== undefined) &&
    "`temperature`, `top_p` and `top_k` are not supported for this model.",

  // Source: platform.claude.com/docs/en/api/errors.
  ({ body, model }) =>
    claudeTraits(model).version >= 4.6 &&
    body.messages.at(-1)?.role === "assistant" &&
    "This model does not support assistant message prefill. The conversation must end with a user message.",

  // Source: platform.claude.com/docs/en/build-with-claude/mid-conversation-system-messages.
  ({ body, model }) => {
    const { family, version } = claudeTraits(model);
    const supported = version >= (family === "sonnet" ? 5.5 : 4.8);
    return turnsOf(body).map(
      ({ role, index }, position, turns) =>
        role === "system" && [
          !supported && 'messages: Unexpected role "system". The Messages API accepts a top-level `system` parameter.',
          (turns[position - 1]?.role !== "user" || turns[position + 1]?.role === "user") &&
            `messages.${index}: a system message must follow a user turn, and be last or precede an assistant turn`,
        ],
    );
  },

  // Source: Tool and ToolChoice in @anthropic-ai/sdk. The rule on the top level is quoted in client code.
  ({ body }) =>
    body.tools?.map(({ name, input_schema: schema }, index) => [
      !TOOL_NAME.test(name ?? "") && `tools.${index}.custom.name: String should match pattern '${TOOL_NAME.source}'`,
      ["oneOf", "allOf", "anyOf"].some((key) => schema?.[key]) &&
        `tools.${index}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`,
      schema?.type !== "object" && `tools.${index}.custom.input_schema.type: Input should be 'object'`,
    ]),
  ({ body: { tool_choice: choice } }) =>
    choice && [
      !isOneOf(choice.type, "auto any tool none") &&
        "tool_choice: Input should be an object of type auto, any, tool or none",
      choice.type === "tool" && !choice.name && "tool_choice.tool.name: Field required",
      choice.type === "none" && extraInputs(choice, "type", "tool_choice.none."),
    ],

  ({ body }) => {
    const prompt = promptOf(body);
    const markers = prompt.filter(({ block }) => block.cache_control).length + (body.cache_control ? 1 : 0);
    return [
      prompt.map(({ block, path }) => !path.startsWith("tools") && checkBlock(block, path)),
      // Quoted in client code.
      markers > 4 && `A maximum of 4 blocks with cache_control may be provided. Found ${markers}.`,
    ];
  },

  // Quoted in client code.
  ({ body }) => {
    const turns = turnsOf(body);
    const ids = turns.flatMap(({ blocks }) => callIds(blocks));
    return [
      new Set(ids).size < ids.length && "messages: `tool_use` ids must be unique",
      turns.map(({ index, blocks }, position) => {
        const next = turns[position + 1]?.blocks ?? [];
        // Results must come before any other block of their turn.
        const firstOther = next.findIndex(({ type }) => type !== "tool_result");
        const results = firstOther < 0 ? next : next.slice(0, firstOther);
        const unanswered = callIds(blocks).filter((id) => !results.some((block) => block.tool_use_id === id));
        const asked = callIds(turns[position - 1]?.blocks);
        const orphan = blocks.find((block) => block.type === "tool_result" && !asked.includes(block.tool_use_id));
        return [
          orphan &&
            `messages.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ` +
              `${orphan.tool_use_id}. ` +
              "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
          unanswered.length > 0 &&
            `messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ` +
              `${unanswered.join(", ")}. ` +
              "Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
          blocks.slice(-1).some(isThinking) &&
            `messages.${index}: The final block in an assistant message cannot be \`thinking\`.`,
        ];
      }),
    ];
  },

  ...THINKING_RULES,
];

/** Anthropic's Messages API. */
export const anthropicProvider: Provider<AnthropicBody> = {
  ...anthropic,
  model: "claude-opus-5-5",
  agentProvider: "anthropic",
  basePath: "",
  keyHeaders: ["x-api-key", "authorization"],
  badKey: (missing) => new ProviderError(401, missing ? "x-api-key header is required" : "invalid x-api-key"),
  rules: RULES,
  toolName: TOOL_NAME,
  newCallId: () => `toolu_${randomId()}`,
  cacheUsage: applyCache,
  write: writeThinkingMessage,
};
