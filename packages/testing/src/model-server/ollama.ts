import { refuse } from "../model/provider-rules.js";
import type { ModelMessage, ModelRequest } from "../model/script.js";
import { type Answer, parseArgs } from "../model/script-player.js";
import { assignCallIds } from "./call-ids.js";
import type { WireFormat } from "./wire-format.js";

interface Body {
  model?: string;
  messages: {
    role: ModelMessage["role"];
    content?: string;
    tool_calls?: { function: { name: string; arguments: Record<string, unknown> } }[];
  }[];
  tools?: { function: ModelRequest["tools"][number] }[];
  stream?: boolean;
  format?: string | object;
}

/** Ollama's own chat API. */
export const ollama: WireFormat = {
  path: /\/api\/chat$/,
  streamType: "application/x-ndjson",
  errorBody: (_status, message) => ({ error: message }),

  read(json) {
    const body: Body = JSON.parse(json);
    const { model, format } = body;
    if (!model) refuse("model is required.");
    const frame = (message: object, fields: object = { done: false }) => ({
      model,
      created_at: new Date().toISOString(),
      message: { role: "assistant", content: "", ...message },
      ...fields,
    });
    const line = (value: object) => `${JSON.stringify(value)}\n`;

    return {
      request: {
        body,
        messages: assignCallIds(body.messages.map(toModelMessage)),
        tools: (body.tools ?? []).map((tool) => tool.function),
        stream: body.stream !== false,
        responseFormat: format ? { schema: typeof format === "object" ? format : undefined } : undefined,
      },
      whole: (answer) => frame({ content: answer.text, ...toWireCalls(answer) }, ending(answer)),
      token: (content) => line(frame({ content })),
      close: (answer) =>
        (answer.toolCalls.length > 0 ? line(frame(toWireCalls(answer))) : "") + line(frame({}, ending(answer))),
    };
  },
};

function toModelMessage({ role, content = "", tool_calls: calls = [] }: Body["messages"][number]): ModelMessage {
  const toolCalls = calls.map(({ function: call }) => ({ id: "", name: call.name, args: call.arguments }));
  return { role, text: content, ...(toolCalls.length > 0 && { toolCalls }) };
}

function toWireCalls({ toolCalls }: Answer) {
  if (toolCalls.length === 0) return {};
  return { tool_calls: toolCalls.map(({ name, args }) => ({ function: { name, arguments: parseArgs(args) } })) };
}

function ending({ usage }: Answer) {
  return { done: true, done_reason: "stop", prompt_eval_count: usage.inputTokens, eval_count: usage.outputTokens };
}
