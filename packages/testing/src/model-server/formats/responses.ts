import type { ResponseCreateParams, ResponseFunctionToolCall } from "openai/resources/responses/responses";
import { fromDataUrl, parseArgs, partsOf, textOf, toMessage } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import type { ModelMessage, ModelRequest } from "../../model/script.js";
import { openaiErrorBody } from "./chat-completions.js";
import { writeResponse } from "./responses-reply.js";
import type { WireFormat } from "./wire-format.js";

/** A part of a message, or of a tool's output. */
interface ResponsesPart {
  type: string;
  text?: string;
  image_url?: string | null;
  file_data?: string;
  filename?: string;
}

/** An item of the input. One without a `type` is a message. */
export interface ResponsesItem extends Partial<Omit<ResponseFunctionToolCall, "type">> {
  type?: string;
  role?: ModelMessage["role"] | "developer";
  content?: string | ResponsesPart[];
  output?: string | ResponsesPart[];
  summary?: { text: string }[];
  encrypted_content?: string | null;
}

/** A Responses request. */
export interface ResponsesBody extends Omit<ResponseCreateParams, "input" | "tools" | "tool_choice" | "text"> {
  input: string | ResponsesItem[];
  tools?: (ModelRequest["tools"][number] & { type: string; strict?: boolean | null })[];
  tool_choice?: string | { type?: string; name?: string };
  text?: { format?: { type: string; name?: string; schema?: unknown; strict?: boolean } };
}

/** OpenAI's Responses API. */
export const responses: WireFormat<ResponsesBody> = {
  path: /\/responses$/,
  errorBody: openaiErrorBody,
  write: writeResponse,
  check: ({ body }) => !body.model && "model is required.",

  read({ input, instructions, tool_choice: choice, ...body }) {
    const messages = toModelMessages(typeof input === "string" ? [{ role: "user", content: input }] : input);
    const format = body.text?.format;
    return {
      model: body.model,
      maxTokens: body.max_output_tokens,
      messages: instructions ? [{ role: "system", text: instructions }, ...messages] : messages,
      tools: (body.tools ?? [])
        .filter(({ type }) => type === "function")
        .map(({ name, description, parameters }) => ({ name, description, parameters })),
      toolChoice: typeof choice === "object" ? choice?.name : choice,
      stream: body.stream === true,
      responseFormat: format && format.type !== "text" ? { schema: format.schema } : undefined,
    };
  },

  // Source: packages/ai/src/utils/overflow.ts in badlogic/pi-mono.
  tooLong: () => {
    const message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
    return new ProviderError(400, message, { param: "input", code: "context_length_exceeded" });
  },
};

/** Whether the model wrote this item. */
export function isOutputItem({ type, role }: ResponsesItem): boolean {
  return type === "reasoning" || type === "function_call" || role === "assistant";
}

// The reasoning, text and calls of one reply are items side by side, which become one message.
function toModelMessages(items: ResponsesItem[]): ModelMessage[] {
  const groups: [ResponsesItem, ...ResponsesItem[]][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (last && isOutputItem(last[0]) && isOutputItem(item)) last.push(item);
    else groups.push([item]);
  }
  return groups.map((group) => {
    const [{ type, role = "user", content, output, call_id }] = group;
    if (isOutputItem(group[0])) return toAssistantMessage(group);
    return toMessage({
      role: type === "function_call_output" ? "tool" : role === "developer" ? "system" : role,
      text: textOf(output ?? content),
      files: partsOf(output ?? content).map((part) => fromDataUrl(part.file_data ?? part.image_url, part.filename)),
      toolCallId: call_id,
    });
  });
}

function toAssistantMessage(items: ResponsesItem[]): ModelMessage {
  const thoughts = items.filter(({ type }) => type === "reasoning");
  return toMessage({
    role: "assistant",
    text: items.map(({ role, content }) => (role ? textOf(content) : "")).join(""),
    toolCalls: items
      .filter(({ type }) => type === "function_call")
      .map((call) => ({ id: call.call_id ?? "", name: call.name ?? "", args: parseArgs(call.arguments ?? "") })),
    reasoning: thoughts.length > 0 ? thoughts.map(({ summary }) => textOf(summary)).join("") : undefined,
  });
}
