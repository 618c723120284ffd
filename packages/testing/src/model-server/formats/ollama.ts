import type { ChatRequest, Message, ToolCall } from "ollama";
import { assignCallIds, countInput, parseArgs, tokenize, toMessage } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import type { ModelMessage, ModelRequest } from "../../model/script.js";
import type { Problem, ReceivedRequest, WireFormat } from "./wire-format.js";

interface OllamaMessage extends Pick<Message, "content" | "thinking"> {
  role: ModelMessage["role"];
  images?: string[];
  tool_calls?: (ToolCall & { id?: string })[];
  tool_call_id?: string;
}

/** A request to /api/chat. */
export interface OllamaBody extends Omit<ChatRequest, "messages" | "tools"> {
  messages: OllamaMessage[];
  tools?: { function: ModelRequest["tools"][number] }[];
  truncate?: boolean;
}

// On a machine with little video memory. Source: server/routes.go in ollama/ollama.
const DEFAULT_NUM_CTX = 4096;

// Ollama is sent bare base64, whose first characters say what it is.
const IMAGE_TYPES = { iVBOR: "image/png", "/9j/": "image/jpeg", UklGR: "image/webp", R0lGO: "image/gif" };

/** Ollama's own chat API. */
export const ollama: WireFormat<OllamaBody> = {
  path: /\/api\/chat$/,
  streamType: "application/x-ndjson",
  errorBody: ({ message }) => ({ error: message }),
  // From its cloud. Quoted in client code.
  quotaError: () => new ProviderError(429, "you have reached your weekly usage limit, upgrade for higher limits"),
  check: ({ body }) => !body.model && "model is required.",
  contextWindow: ({ body, server }) =>
    server.provider || server.contextWindow !== undefined
      ? Math.min(body.options?.num_ctx ?? DEFAULT_NUM_CTX, server.contextWindow ?? Infinity)
      : undefined,
  tooLong,

  read: ({ format, ...body }) => ({
    model: body.model,
    maxTokens: body.options?.num_predict,
    messages: assignCallIds(body.messages.map(toModelMessage)),
    tools: (body.tools ?? []).map((tool) => tool.function),
    stream: body.stream !== false,
    responseFormat: format ? { schema: typeof format === "object" ? format : undefined } : undefined,
  }),

  write({ model, server }, { text, reasoning, toolCalls, ending, usage }) {
    const frame = (message: object, fields: object = { done: false }) => ({
      model,
      created_at: new Date().toISOString(),
      message: { role: "assistant", content: "", ...message },
      ...fields,
    });
    const line = (value: object) => `${JSON.stringify(value)}\n`;
    const thought = reasoning ? { thinking: reasoning } : undefined;
    const tool_calls = toolCalls.map(({ id, name, args }, index) => {
      const call = { name, arguments: parseArgs(args) };
      return server.provider ? { id, function: { index, ...call } } : { function: call };
    });
    const calls = tool_calls.length > 0 ? { tool_calls } : undefined;
    const counts = { prompt_eval_count: usage.inputTokens, eval_count: usage.outputTokens };
    const done = { done: true, done_reason: ending ?? "stop", ...counts };
    return {
      whole: () => frame({ content: text, ...thought, ...calls }, done),
      open: () => "",
      ping: () => line(frame({ thinking: "" })),
      think: () => (thought ? line(frame(thought)) : ""),
      token: (content) => line(frame({ content })),
      close: () => (calls ? line(frame(calls)) : "") + line(frame({}, done)),
      fail: ({ message }) => line({ error: message }),
    };
  },
};

function toModelMessage({ role, content, images, ...message }: OllamaMessage): ModelMessage {
  return toMessage({
    role,
    text: typeof content === "string" ? content : "",
    files: images?.map((data) => {
      const known = Object.entries(IMAGE_TYPES).find(([start]) => data.startsWith(start));
      return { mediaType: known?.[1] ?? "application/octet-stream", data };
    }),
    toolCalls: message.tool_calls?.map(({ id = "", function: call }) => ({
      id,
      name: call.name,
      args: call.arguments,
    })),
    toolCallId: message.tool_call_id,
    reasoning: message.thinking,
  });
}

// Drops the oldest messages but for system ones, and then the start of the last one.
// Source: server/prompt.go and llm/llama_server.go in ollama/ollama.
function tooLong(tokens: number, limit: number, { body, request }: ReceivedRequest<OllamaBody>): Problem {
  if (body.truncate === false) {
    return (
      "the prompt is longer than the context length currently available to the model; shorten the prompt, adjust " +
      "the context length in settings, or use a model with a longer context length"
    );
  }
  let excess = tokens - limit;
  request.messages = request.messages.flatMap((message, index, all) => {
    if (excess <= 0) return message;
    if (index === all.length - 1) return { ...message, text: tokenize(message.text).slice(excess).join("") };
    if (message.role === "system") return message;
    excess -= countInput([message]);
    return [];
  });
  return undefined;
}
