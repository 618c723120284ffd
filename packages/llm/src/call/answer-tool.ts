// A typed answer from any model that can call tools: the schema travels as one more tool.
import { finishReason, withCalls } from "@bradk/core/calls";
import { AIMessage } from "@langchain/core/messages";
import { type ModelCallRequest, toolName } from "./request.js";

function nameBeside(tools: ModelCallRequest["tools"], name = "respond"): string {
  return tools.some((tool) => toolName(tool) === name) ? nameBeside(tools, `${name}_`) : name;
}

/** Tells the model how to answer, since not every model can be made to call a tool. */
export function answerInstruction({ tools }: Pick<ModelCallRequest, "tools">): string {
  return `Give your answer by calling the ${nameBeside(tools)} tool.`;
}

/** The request with its output schema as a tool. `kind` is a provider, or a LangChain model's kind. */
export function withAnswerTool({ outputSchema: schema, ...request }: ModelCallRequest, kind = ""): ModelCallRequest {
  if (!schema) return request;
  const answerTool = { name: nameBeside(request.tools), description: "Gives the answer.", schema };
  // Claude's thinking is signed together with the tools, so they stay when no more may be called.
  const others = request.toolChoice === "none" && kind !== "anthropic" ? [] : request.tools;
  const systemPrompt = [request.systemPrompt, answerInstruction(request)].filter(Boolean).join("\n\n");
  return { ...request, systemPrompt, tools: [...others, answerTool], toolChoice: "any" };
}

/**
 * The reply to `withAnswerTool(request)`, as a provider's own means would have given it: the answer is JSON text. So a
 * history holds no call of the answer tool, and is valid for whichever model reads it next.
 */
export function withAnswerAsText(reply: AIMessage, { outputSchema, tools, toolChoice }: ModelCallRequest): AIMessage {
  if (!outputSchema) return reply;
  const name = nameBeside(tools);
  const { id, usage_metadata, tool_calls = [], invalid_tool_calls = [] } = reply;
  const calls = [...tool_calls, ...invalid_tool_calls];
  const answers = calls.filter((call) => call.name === name);
  if (answers.length === 0) return reply;
  if (answers.length < calls.length && toolChoice !== "none") {
    // The answer was written before the results of the calls beside it, so only those stand.
    const isOther = (call: { name?: string }) => call.name !== name;
    return Object.assign(withCalls(reply, tool_calls.filter(isOther)), {
      invalid_tool_calls: invalid_tool_calls.filter(isOther),
    });
  }
  // Two answers that differ are not one JSON value, so neither is taken.
  const texts = new Set(answers.map(({ args }) => (typeof args === "string" ? args : JSON.stringify(args))));
  // Reasoning and signatures belong to the call, and go with it. What says how the reply ended stays.
  const { output: _items, output_version: _blocks, ...metadata } = reply.response_metadata;
  const { refusal } = reply.additional_kwargs;
  return new AIMessage({
    ...{ id, usage_metadata, content: [...texts].join("\n") },
    response_metadata: { ...metadata, finish_reason: finishReason(reply) },
    additional_kwargs: refusal ? { refusal } : {},
  });
}
