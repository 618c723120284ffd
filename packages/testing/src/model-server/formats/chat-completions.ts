import type { ChatCompletionCreateParams, ChatCompletionMessageFunctionToolCall as ToolCall } from "openai/resources";
import { fromDataUrl, parseArgs, partsOf, textOf, toMessage } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import type { ModelFile, ModelMessage, ModelRequest } from "../../model/script.js";
import type { Answer } from "../../model/script-player.js";
import { sse } from "../../wire/http.js";
import { halves, type ReceivedRequest, type ReplyWriter, type WireFormat } from "./wire-format.js";

/** A part of a message's content. */
export interface ChatPart {
  type: string;
  text?: string;
  image_url?: { url?: string };
  file?: { file_data?: string; filename?: string };
  input_audio?: { data: string; format: string };
}

/** A message, with the fields that the dialects add. */
export interface ChatMessage {
  role: ModelMessage["role"] | "developer";
  content?: string | ChatPart[] | null;
  tool_calls?: (ToolCall & { extra_content?: { google?: { thought_signature?: string } } })[];
  tool_call_id?: string;
  prefix?: boolean;
  reasoning?: string;
  reasoning_content?: string;
  reasoning_details?: { type: string; text?: string; data?: string }[];
}

/** A Chat Completions request. */
export interface ChatBody
  extends Omit<ChatCompletionCreateParams, "messages" | "tools" | "tool_choice" | "response_format"> {
  messages: ChatMessage[];
  tools?: { type?: string; function: ModelRequest["tools"][number] & { strict?: boolean } }[];
  tool_choice?: string | { type?: string; function?: { name: string } };
  response_format?: { type: string; json_schema?: { name?: string; schema?: unknown; strict?: boolean } };
  thinking?: { type?: string };
}

/** How one server differs from OpenAI's. */
export interface ChatDialect extends Partial<WireFormat<ChatBody>> {
  /** The fields that carry the reasoning, in a whole message and in a stream's deltas. Default: `reasoning_content`. */
  reasoningFields?(text: string, answer: Answer): { whole: object; deltas: object[] };
  /** More fields of a tool call. */
  callFields?(index: number): object;
  /** A stream has each call in one piece. */
  wholeCalls?: boolean;
  /** A stream's last choice has the usage, asked for or not. */
  alwaysUsage?: boolean;
  usageFields?(usage: Answer["usage"]): object;
  /** The comment that keeps a stream open. */
  ping?: string;
  /** The event that reports an error in a stream. Default: `errorBody`. */
  streamError?(error: ProviderError): unknown;
}

const ROLES = ["system", "developer", "user", "assistant", "tool"];
const ENDINGS: Record<string, string> = { filtered: "content_filter", refusal: "stop" };

/** OpenAI's error body. */
export function openaiErrorBody({ status, message, fields }: ProviderError) {
  const type = status === 429 ? "requests" : status < 500 ? "invalid_request_error" : "server_error";
  return { error: { message, type, param: null, code: status === 429 ? "rate_limit_exceeded" : null, ...fields } };
}

/** OpenAI's Chat Completions, which most other providers and local servers speak in a dialect. */
export function chatCompletions(dialect: ChatDialect = {}): WireFormat<ChatBody> {
  return {
    path: /\/chat\/completions$/,
    errorBody: openaiErrorBody,
    write: (incoming, answer) => write(incoming, answer, dialect),

    read: ({ tool_choice: choice, response_format: format, ...body }) => ({
      model: body.model,
      maxTokens: body.max_completion_tokens ?? body.max_tokens,
      messages: body.messages.map(toModelMessage),
      tools: (body.tools ?? []).map((tool) => tool.function ?? {}),
      toolChoice: typeof choice === "object" ? choice?.function?.name : choice === "any" ? "required" : choice,
      stream: body.stream === true,
      responseFormat: format && format.type !== "text" ? { schema: format.json_schema?.schema } : undefined,
    }),

    check: ({ body }) => [
      !body.model && "model is required.",
      body.tools?.length === 0 && "tools must not be an empty array.",
      body.messages.map(({ role, content, tool_calls: calls }, index) => [
        !ROLES.includes(role) && `messages[${index}] has the unknown role "${role}".`,
        calls?.length === 0 && `messages[${index}].tool_calls must not be an empty array.`,
        content == null && !calls && `messages[${index}] needs content.`,
      ]),
    ],

    // Source: the error patterns of pkdone/paul-genai-test-tools-ts.
    tooLong: (tokens, limit) => {
      const message =
        `This model's maximum context length is ${limit} tokens. However, your messages resulted in ${tokens} ` +
        "tokens. Please reduce the length of the messages.";
      return new ProviderError(400, message, { param: "messages", code: "context_length_exceeded" });
    },
    ...dialect,
  };
}

function toModelMessage(message: ChatMessage): ModelMessage {
  const { role, content, reasoning_details: details } = message;
  return toMessage({
    role: role === "developer" ? "system" : role,
    text: textOf(content),
    files: partsOf(content).map(toFile),
    toolCalls: message.tool_calls?.map(({ id, function: call }) => ({
      id,
      name: call.name,
      args: parseArgs(call.arguments),
    })),
    toolCallId: message.tool_call_id,
    reasoning: message.reasoning_content ?? message.reasoning ?? (details && textOf(details)),
  });
}

function toFile({ image_url: image, file, input_audio: audio }: ChatPart): ModelFile | undefined {
  if (audio) return { mediaType: `audio/${audio.format}`, data: audio.data };
  return fromDataUrl(image?.url ?? file?.file_data, file?.filename);
}

function reasoningContent(text: string) {
  return { whole: { reasoning_content: text }, deltas: halves(text).map((half) => ({ reasoning_content: half })) };
}

function write({ body, model }: ReceivedRequest<ChatBody>, answer: Answer, dialect: ChatDialect): ReplyWriter {
  const { reasoningFields = reasoningContent } = dialect;
  const { text, ending, usage: spent } = answer;
  const head = { id: `chatcmpl-${crypto.randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
  const frame = (fields: object) => sse({ ...head, object: "chat.completion.chunk", ...fields });
  const delta = (delta: object) => frame({ choices: [{ index: 0, delta, finish_reason: null }] });
  const reasoning = answer.reasoning === undefined ? undefined : reasoningFields(answer.reasoning, answer);
  const calls = answer.toolCalls.map(({ id, name, args }, index) => ({
    id,
    type: "function",
    function: { name, arguments: args },
    ...dialect.callFields?.(index),
  }));
  const finish_reason = ending ? (ENDINGS[ending] ?? ending) : calls.length > 0 ? "tool_calls" : "stop";
  const usage = {
    prompt_tokens: spent.inputTokens,
    completion_tokens: spent.outputTokens,
    total_tokens: spent.totalTokens,
    prompt_tokens_details: {
      cached_tokens: spent.cachedTokens,
      ...(spent.cacheWriteTokens > 0 && { cache_write_tokens: spent.cacheWriteTokens }),
    },
    completion_tokens_details: { reasoning_tokens: spent.reasoningTokens },
    ...dialect.usageFields?.(spent),
  };

  const callDeltas = (call: (typeof calls)[number], index: number) =>
    dialect.wholeCalls
      ? [{ index, ...call }]
      : [
          { index, ...call, function: { ...call.function, arguments: "" } },
          ...halves(call.function.arguments).map((half) => ({ index, function: { arguments: half } })),
        ];
  return {
    whole() {
      const message = {
        role: "assistant",
        ...(ending === "refusal" ? { content: null, refusal: text } : { content: text }),
        ...(calls.length > 0 && { content: text || null, tool_calls: calls }),
        ...reasoning?.whole,
      };
      return { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage };
    },
    open: () => delta({ role: "assistant", content: "" }),
    ping: () => `: ${dialect.ping ?? "keep-alive"}\n\n`,
    think: () => reasoning?.deltas.map(delta).join("") ?? "",
    token: (token) => delta(ending === "refusal" ? { refusal: token } : { content: token }),
    close: () =>
      [
        ...calls.flatMap(callDeltas).map((call) => delta({ tool_calls: [call] })),
        frame({ choices: [{ index: 0, delta: {}, finish_reason }], ...(dialect.alwaysUsage && { usage }) }),
        body.stream_options?.include_usage && !dialect.alwaysUsage ? frame({ choices: [], usage }) : "",
        "data: [DONE]\n\n",
      ].join(""),
    fail: (error) => sse((dialect.streamError ?? dialect.errorBody ?? openaiErrorBody)(error)),
  };
}
