import { refuse } from "../model/provider-rules.js";
import type { ModelMessage } from "../model/script.js";
import { type Answer, parseArgs } from "../model/script-player.js";
import { type Content, halves, sse, textOf, type WireFormat } from "./wire-format.js";

type Block =
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input: Record<string, unknown> }
  | { type: "tool_result"; tool_use_id: string; content?: Content };

interface Body {
  model?: string;
  max_tokens?: number;
  system?: Content;
  messages: { role: "user" | "assistant"; content: string | Block[] }[];
  tools?: { name: string; description?: string; input_schema?: unknown }[];
  tool_choice?: { type: string; name?: string };
  stream?: boolean;
  output_config?: { format?: { schema?: unknown } };
}

const event = (type: string, fields: object = {}) => sse({ type, ...fields }, type);

/** Anthropic's Messages API. */
export const anthropic: WireFormat = {
  path: /\/v1\/messages$/,
  streamType: "text/event-stream",
  errorBody: (status, message) => ({
    type: "error",
    error: {
      type: status === 429 ? "rate_limit_error" : status < 500 ? "invalid_request_error" : "api_error",
      message,
    },
  }),

  read(json) {
    const body: Body = JSON.parse(json);
    const { model, tool_choice: choice, tools = [] } = body;
    if (!model || !body.max_tokens) refuse("model and max_tokens are required.");
    const messages = body.messages.flatMap(toModelMessages);
    if (tools.length === 0 && messages.some((message) => message.toolCalls)) {
      refuse("Requests with tool_use or tool_result blocks must define tools.");
    }
    const head = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model, stop_sequence: null };
    const format = body.output_config?.format;

    return {
      request: {
        body,
        messages: body.system ? [{ role: "system", text: textOf(body.system) }, ...messages] : messages,
        tools: tools.map(({ name, description, input_schema }) => ({ name, description, parameters: input_schema })),
        toolChoice: choice?.name ?? (choice?.type === "any" ? "required" : choice?.type),
        stream: body.stream === true,
        responseFormat: format && { schema: format.schema },
      },
      whole: (answer) => ({
        ...head,
        content: [
          ...(answer.text ? [{ type: "text", text: answer.text }] : []),
          ...answer.toolCalls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: parseArgs(args) })),
        ],
        stop_reason: stopReason(answer),
        usage: { ...inputUsage(answer), output_tokens: answer.usage.outputTokens },
      }),
      open: (answer) =>
        event("message_start", {
          message: { ...head, content: [], stop_reason: null, usage: { ...inputUsage(answer), output_tokens: 0 } },
        }) + (answer.text ? event("content_block_start", { index: 0, content_block: { type: "text", text: "" } }) : ""),
      token: (text) => event("content_block_delta", { index: 0, delta: { type: "text_delta", text } }),
      close: (answer) =>
        [
          answer.text ? event("content_block_stop", { index: 0 }) : "",
          ...answer.toolCalls.flatMap((call, position) => toolUseEvents(call, position + (answer.text ? 1 : 0))),
          event("message_delta", {
            delta: { stop_reason: stopReason(answer), stop_sequence: null },
            usage: { output_tokens: answer.usage.outputTokens },
          }),
          event("message_stop"),
        ].join(""),
    };
  },
};

function toModelMessages({ role, content }: Body["messages"][number], index: number): ModelMessage[] {
  if (role !== "user" && role !== "assistant") refuse(`messages.${index} has the unknown role "${role}".`);
  const blocks: Block[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const texts = blocks.filter((block) => block.type === "text");
  if (blocks.length === 0 || texts.some((block) => !block.text)) refuse(`messages.${index} has empty content.`);
  const calls = blocks.filter((block) => block.type === "tool_use");
  if (calls.some(({ input }) => typeof input !== "object")) refuse(`messages.${index}: input must be an object.`);
  const toolCalls = calls.map(({ id, name, input }) => ({ id, name, args: input }));
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .map((block): ModelMessage => ({ role: "tool", text: textOf(block.content), toolCallId: block.tool_use_id }));
  if (results.length === blocks.length) return results;
  return [...results, { role, text: textOf(texts), ...(toolCalls.length > 0 && { toolCalls }) }];
}

function toolUseEvents({ id, name, args }: Answer["toolCalls"][number], index: number): string[] {
  return [
    event("content_block_start", { index, content_block: { type: "tool_use", id, name, input: {} } }),
    ...halves(args).map((partial_json) =>
      event("content_block_delta", { index, delta: { type: "input_json_delta", partial_json } }),
    ),
    event("content_block_stop", { index }),
  ];
}

function stopReason(answer: Answer): string {
  return answer.toolCalls.length > 0 ? "tool_use" : "end_turn";
}

// Anthropic counts cached tokens apart from input_tokens.
function inputUsage({ usage }: Answer) {
  return { input_tokens: usage.inputTokens - usage.cachedTokens, cache_read_input_tokens: usage.cachedTokens };
}
