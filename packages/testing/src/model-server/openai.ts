import { refuse } from "../model/provider-rules.js";
import type { ModelMessage, ModelRequest } from "../model/script.js";
import { type Answer, parseArgs } from "../model/script-player.js";
import { type Content, halves, sse, textOf, type WireFormat } from "./wire-format.js";

interface Body {
  model?: string;
  messages: {
    role: ModelMessage["role"] | "developer";
    content?: Content;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
    tool_call_id?: string;
  }[];
  tools?: { function: ModelRequest["tools"][number] }[];
  tool_choice?: string | { function: { name: string } };
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  response_format?: { type: string; json_schema?: { schema?: unknown } };
}

const ROLES = ["system", "developer", "user", "assistant", "tool"];

/** OpenAI's Chat Completions, which DeepSeek, NVIDIA and most local servers also speak. */
export const openai: WireFormat = {
  path: /\/chat\/completions$/,
  streamType: "text/event-stream",
  errorBody: (status, message) => ({
    error: { message, type: status < 500 ? "invalid_request_error" : "server_error" },
  }),

  read(json) {
    const body: Body = JSON.parse(json);
    const { model, tool_choice: choice, response_format: format } = body;
    if (!model) refuse("model is required.");
    if (body.tools?.length === 0) refuse("tools must not be an empty array.");
    const head = { id: `chatcmpl-${crypto.randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
    const frame = (fields: object) => sse({ ...head, object: "chat.completion.chunk", ...fields });
    const delta = (delta: object, finish_reason: string | null = null) =>
      frame({ choices: [{ index: 0, delta, finish_reason }] });

    return {
      request: {
        body,
        messages: body.messages.map(toModelMessage),
        tools: (body.tools ?? []).map((tool) => tool.function),
        toolChoice: typeof choice === "object" ? choice.function.name : choice,
        stream: body.stream === true,
        responseFormat: format && format.type !== "text" ? { schema: format.json_schema?.schema } : undefined,
      },
      whole(answer) {
        const calls = answer.toolCalls.map(toWireCall);
        const message =
          calls.length > 0
            ? { role: "assistant", content: answer.text || null, tool_calls: calls }
            : { role: "assistant", content: answer.text };
        const choices = [{ index: 0, message, finish_reason: finishReason(answer) }];
        return { ...head, object: "chat.completion", choices, usage: toWireUsage(answer) };
      },
      open: () => delta({ role: "assistant", content: "" }),
      token: (content) => delta({ content }),
      close: (answer) =>
        [
          ...answer.toolCalls.flatMap((call, index) => [
            delta({ tool_calls: [{ index, ...toWireCall({ ...call, args: "" }) }] }),
            ...halves(call.args).map((part) => delta({ tool_calls: [{ index, function: { arguments: part } }] })),
          ]),
          delta({}, finishReason(answer)),
          body.stream_options?.include_usage ? frame({ choices: [], usage: toWireUsage(answer) }) : "",
          "data: [DONE]\n\n",
        ].join(""),
    };
  },
};

function toModelMessage(message: Body["messages"][number], index: number): ModelMessage {
  const { role, content, tool_calls: calls } = message;
  if (!ROLES.includes(role)) refuse(`messages[${index}] has the unknown role "${role}".`);
  if (calls?.length === 0) refuse(`messages[${index}].tool_calls must not be an empty array.`);
  if (content == null && !calls) refuse(`messages[${index}] needs content.`);
  return {
    role: role === "developer" ? "system" : role,
    text: textOf(content),
    ...(calls && {
      toolCalls: calls.map(({ id, function: call }) => ({ id, name: call.name, args: parseArgs(call.arguments) })),
    }),
    ...(role === "tool" && { toolCallId: message.tool_call_id }),
  };
}

function toWireCall({ id, name, args }: Answer["toolCalls"][number]) {
  return { id, type: "function", function: { name, arguments: args } };
}

function finishReason(answer: Answer): string {
  return answer.toolCalls.length > 0 ? "tool_calls" : "stop";
}

function toWireUsage({ usage }: Answer) {
  return {
    prompt_tokens: usage.inputTokens,
    completion_tokens: usage.outputTokens,
    total_tokens: usage.totalTokens,
    prompt_tokens_details: { cached_tokens: usage.cachedTokens },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  };
}
