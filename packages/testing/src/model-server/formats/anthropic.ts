import type { Beta } from "@anthropic-ai/sdk/resources";
import { parseArgs, textOf, toMessage } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import type { ModelFile, ModelMessage } from "../../model/script.js";
import type { Answer } from "../../model/script-player.js";
import { sse } from "../../wire/http.js";
import { halves, type ReplyWriter, type WireFormat } from "./wire-format.js";

/** A block of content. Which fields it has depends on its `type`. */
export interface AnthropicBlock {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: Record<string, unknown>;
  tool_use_id?: string;
  content?: string | AnthropicBlock[];
  source?: { type: string; media_type?: string; data?: string };
  title?: string | null;
  thinking?: string;
  signature?: string;
  cache_control?: { type?: string } | null;
}

/** A Messages request. */
export interface AnthropicBody
  extends Omit<Beta.MessageCreateParams, "messages" | "tools" | "tool_choice" | "thinking"> {
  messages: { role: "user" | "assistant" | "system"; content: string | AnthropicBlock[] }[];
  tools?: Omit<Beta.BetaTool, "type">[];
  tool_choice?: { type: string; name?: string };
  thinking?: { type: string } & Partial<Omit<Beta.BetaThinkingConfigEnabled, "type">>;
  temperature?: number;
  top_p?: number;
  top_k?: number;
}

/** Content as blocks: a string is short for one text block. */
export function blocksOf(content: string | AnthropicBlock[] | undefined): AnthropicBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

// Source: platform.claude.com/docs/en/api/errors.
const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  409: "conflict_error",
  413: "request_too_large",
  429: "rate_limit_error",
  504: "timeout_error",
  529: "overloaded_error",
};
const ENDINGS: Record<string, string> = { length: "max_tokens", filtered: "refusal" };

const event = (type: string, fields: object = {}) => sse({ type, ...fields }, type);

/** Anthropic's Messages API. */
export const anthropic: WireFormat<AnthropicBody> = {
  path: /\/v1\/messages$/,
  errorBody,
  write: ({ model }, answer) => writeMessage(model, answer, "unchecked"),

  // Source: EnforcedSpendLimitReachedError in @anthropic-ai/sdk.
  quotaError: () =>
    new ProviderError(
      429,
      "You have reached your API usage limits: your organization has crossed its monthly API usage threshold.",
      { details: { error_code: "enforced_spend_limit_reached" } },
    ),

  read({ system, tool_choice: choice, tools = [], ...body }) {
    const messages = body.messages.flatMap(toModelMessages);
    const format = body.output_config?.format;
    return {
      model: body.model,
      maxTokens: body.max_tokens,
      messages: system ? [{ role: "system", text: textOf(system) }, ...messages] : messages,
      tools: tools.map(({ name, description, input_schema }) => ({ name, description, parameters: input_schema })),
      toolChoice: choice?.name ?? (choice?.type === "any" ? "required" : choice?.type),
      stream: body.stream === true,
      responseFormat: format ? { schema: format.schema } : undefined,
    };
  },

  check: ({ body, request }) => [
    (!body.model || !body.max_tokens) && "model and max_tokens are required.",
    body.messages.map(({ role, content }, index) => {
      const blocks = blocksOf(content);
      return [
        !["user", "assistant", "system"].includes(role) && `messages.${index} has the unknown role "${role}".`,
        (blocks.length === 0 || blocks.some(({ type, text }) => type === "text" && !text)) &&
          `messages.${index} has empty content.`,
        blocks.some(({ type, input }) => type === "tool_use" && typeof input !== "object") &&
          `messages.${index}: input must be an object.`,
      ];
    }),
    request.tools.length === 0 &&
      request.messages.some((message) => message.toolCalls) &&
      "Requests with tool_use or tool_result blocks must define tools.",
  ],

  // Source: packages/ai/src/utils/overflow.ts in badlogic/pi-mono.
  tooLong: (tokens, limit) => `prompt is too long: ${tokens} tokens > ${limit} maximum`,
};

function errorBody({ status, message, fields }: ProviderError) {
  const type = ERROR_TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
  return { type: "error", error: { type, message, ...fields } };
}

function toModelMessages({ role, content }: AnthropicBody["messages"][number]): ModelMessage[] {
  const blocks = blocksOf(content);
  const ofType = (type: string) => blocks.filter((block) => block.type === type);
  const results = ofType("tool_result").map(({ content, tool_use_id: toolCallId }) =>
    toMessage({ role: "tool", text: textOf(content), toolCallId, files: blocksOf(content).map(toFile) }),
  );
  if (results.length === blocks.length) return results;
  const thoughts = ofType("thinking").map((block) => block.thinking);
  const rest = toMessage({
    role,
    text: textOf(blocks),
    files: blocks.map(toFile),
    toolCalls: ofType("tool_use").map(({ id = "", name = "", input = {} }) => ({ id, name, args: input })),
    reasoning: thoughts.length > 0 ? thoughts.join("") : undefined,
  });
  return [...results, rest];
}

function toFile({ source, title }: AnthropicBlock): ModelFile | undefined {
  if (source?.data === undefined) return undefined;
  const data = source.type === "text" ? Buffer.from(source.data).toString("base64") : source.data;
  return { mediaType: source.media_type ?? "", data, ...(title && { filename: title }) };
}

/** Writes an answer as the Messages API does. `signature` is its reasoning's, and `fields` go on the message. */
export function writeMessage(model: string, answer: Answer, signature: string, fields?: object): ReplyWriter {
  const { text, reasoning, toolCalls, ending, usage } = answer;
  const head = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model, ...fields };
  const reason = ending ? (ENDINGS[ending] ?? ending) : toolCalls.length > 0 ? "tool_use" : "end_turn";
  const stop = {
    stop_reason: reason,
    stop_sequence: null,
    ...(reason === "refusal" && { stop_details: { type: "refusal", category: null, explanation: null } }),
  };
  // Anthropic counts what was read from or written to the cache apart from input_tokens.
  const inputUsage = {
    input_tokens: usage.inputTokens - usage.cachedTokens - usage.cacheWriteTokens,
    cache_read_input_tokens: usage.cachedTokens,
    cache_creation_input_tokens: usage.cacheWriteTokens,
  };

  let index = -1;
  const start = (content_block: object) => event("content_block_start", { index: ++index, content_block });
  const delta = (delta: object) => event("content_block_delta", { index, delta });
  const end = () => event("content_block_stop", { index });
  const thinkingEvents = (thought: string) => [
    start({ type: "thinking", thinking: "", signature: "" }),
    ...(thought ? halves(thought) : []).map((thinking) => delta({ type: "thinking_delta", thinking })),
    delta({ type: "signature_delta", signature }),
    end(),
  ];
  const callEvents = ({ id, name, args }: Answer["toolCalls"][number]) => [
    start({ type: "tool_use", id, name, input: {} }),
    ...halves(args).map((partial_json) => delta({ type: "input_json_delta", partial_json })),
    end(),
  ];

  return {
    whole: () => ({
      ...head,
      content: [
        ...(reasoning === undefined ? [] : [{ type: "thinking", thinking: reasoning, signature }]),
        ...(text ? [{ type: "text", text }] : []),
        ...toolCalls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: parseArgs(args) })),
      ],
      ...stop,
      usage: { ...inputUsage, output_tokens: usage.outputTokens },
    }),
    open() {
      const empty = { content: [], stop_reason: null, stop_sequence: null };
      return event("message_start", { message: { ...head, ...empty, usage: { ...inputUsage, output_tokens: 0 } } });
    },
    ping: () => event("ping"),
    think: () =>
      (reasoning === undefined ? "" : thinkingEvents(reasoning).join("")) +
      (text ? start({ type: "text", text: "" }) : ""),
    token: (token) => delta({ type: "text_delta", text: token }),
    close: () =>
      [
        text ? end() : "",
        ...toolCalls.flatMap(callEvents),
        event("message_delta", { delta: stop, usage: { output_tokens: usage.outputTokens } }),
        event("message_stop"),
      ].join(""),
    fail: (error) => sse(errorBody(error), "error"),
  };
}
