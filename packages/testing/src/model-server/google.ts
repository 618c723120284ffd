import { refuse } from "../model/provider-rules.js";
import type { ModelMessage, ModelRequest } from "../model/script.js";
import { type Answer, parseArgs } from "../model/script-player.js";
import { assignCallIds } from "./call-ids.js";
import { sse, textOf, type WireFormat } from "./wire-format.js";

interface Part {
  text?: string;
  functionCall?: { name: string; args?: Record<string, unknown> };
  functionResponse?: { response: { result?: unknown } };
}

interface Body {
  contents: { role?: string; parts: Part[] }[];
  systemInstruction?: { parts: Part[] };
  tools?: { functionDeclarations?: ModelRequest["tools"] }[];
  toolConfig?: { functionCallingConfig?: { mode?: string; allowedFunctionNames?: string[] } };
  generationConfig?: { responseMimeType?: string; responseSchema?: unknown };
}

/** Google's Gemini API. */
export const google: WireFormat = {
  path: /\/models\/[^/]+:(generateContent|streamGenerateContent)$/,
  streamType: "text/event-stream",
  errorBody(code, message, retryAfter) {
    if (retryAfter === undefined) return { error: { code, message } };
    // Google says when to retry in the body.
    const seconds = Number.isNaN(Number(retryAfter))
      ? (Date.parse(retryAfter) - Date.now()) / 1000
      : Number(retryAfter);
    const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${Math.max(seconds, 0)}s` }];
    return { error: { code, message, details } };
  },

  read(json, path) {
    const body: Body = JSON.parse(json);
    const { systemInstruction: system, generationConfig: generation } = body;
    const messages = assignCallIds(body.contents.flatMap(toModelMessages));
    const calling = body.toolConfig?.functionCallingConfig;
    const mode = calling?.mode?.toLowerCase();

    return {
      request: {
        body,
        messages: system ? [{ role: "system", text: textOf(system.parts) }, ...messages] : messages,
        tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []),
        toolChoice: mode === "any" ? (calling?.allowedFunctionNames?.[0] ?? "required") : mode,
        stream: path.endsWith(":streamGenerateContent"),
        responseFormat:
          generation?.responseMimeType === "application/json" ? { schema: generation.responseSchema } : undefined,
      },
      whole: (answer) => ending(answer, answer.text),
      token: (text) => sse({ candidates: [{ index: 0, content: { role: "model", parts: [{ text }] } }] }),
      close: (answer) => sse(ending(answer, "")),
    };
  },
};

function toModelMessages({ role, parts }: Body["contents"][number], index: number): ModelMessage[] {
  if (parts.length === 0) refuse(`contents[${index}].parts must not be empty.`);
  const toolCalls = parts.flatMap(({ functionCall: call }) =>
    call ? [{ id: "", name: call.name, args: call.args ?? {} }] : [],
  );
  const results = parts.flatMap(({ functionResponse }): ModelMessage[] => {
    if (!functionResponse) return [];
    const { response } = functionResponse;
    return [{ role: "tool", text: typeof response.result === "string" ? response.result : JSON.stringify(response) }];
  });
  if (results.length === parts.length) return results;
  const text = textOf(parts);
  return [
    ...results,
    { role: role === "model" ? "assistant" : "user", text, ...(toolCalls.length > 0 && { toolCalls }) },
  ];
}

function ending({ toolCalls, usage }: Answer, text: string) {
  const calls = toolCalls.map(({ name, args }) => ({ functionCall: { name, args: parseArgs(args) } }));
  const parts = text || calls.length === 0 ? [{ text }, ...calls] : calls;
  return {
    candidates: [{ index: 0, content: { role: "model", parts }, finishReason: "STOP" }],
    // Google counts reasoning apart from the candidates' tokens.
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
      totalTokenCount: usage.totalTokens,
      ...(usage.cachedTokens > 0 && { cachedContentTokenCount: usage.cachedTokens }),
      ...(usage.reasoningTokens > 0 && { thoughtsTokenCount: usage.reasoningTokens }),
    },
  };
}
