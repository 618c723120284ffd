import type { FunctionDeclaration, GenerationConfig, Part, ToolConfig } from "@google/genai";
import { assignCallIds, parseArgs, textOf, toMessage } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import type { ModelFile, ModelMessage } from "../../model/script.js";
import type { Answer } from "../../model/script-player.js";
import { sse } from "../../wire/http.js";
import type { ReplyWriter, WireFormat } from "./wire-format.js";

/** A generateContent request. */
export interface GoogleBody {
  contents: { role?: string; parts: Part[] }[];
  systemInstruction?: { parts: Part[] };
  tools?: { functionDeclarations?: (FunctionDeclaration & { name: string })[] }[];
  toolConfig?: ToolConfig;
  generationConfig?: GenerationConfig;
}

const STATUSES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};
const ENDINGS: Record<string, string> = { length: "MAX_TOKENS", filtered: "SAFETY", refusal: "PROHIBITED_CONTENT" };

/** Google's Gemini API. */
export const google = {
  path: /\/models\/([^/]+):(generateContent|streamGenerateContent)$/,
  write: (_incoming, answer) => writeCandidate(answer),
  check: ({ body }) =>
    body.contents.map(({ parts }, index) => parts.length === 0 && `contents[${index}].parts must not be empty.`),
  errorBody,

  // A rate limit has the same status and message. Only the id of the quota says that it lasts for the day.
  // Quoted in client code.
  quotaError() {
    const violations = [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }];
    return new ProviderError(429, "You exceeded your current quota, please check your plan and billing details.", {
      details: [{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations }],
    });
  },

  read({ systemInstruction: system, generationConfig: generation, ...body }, path) {
    const messages = assignCallIds(body.contents.flatMap(toModelMessages));
    const calling = body.toolConfig?.functionCallingConfig;
    const mode = calling?.mode?.toLowerCase().replace(/validated|mode_unspecified/, "auto");
    const schema = generation?.responseJsonSchema ?? generation?.responseSchema;
    return {
      model: /([^/]+):\w+$/.exec(path)?.[1],
      maxTokens: generation?.maxOutputTokens,
      messages: system ? [{ role: "system", text: textOf(system.parts) }, ...messages] : messages,
      tools: (body.tools ?? [])
        .flatMap((tool) => tool.functionDeclarations ?? [])
        .map(({ parametersJsonSchema: parameters, ...tool }) => (parameters ? { ...tool, parameters } : tool)),
      toolChoice: mode === "any" ? (calling?.allowedFunctionNames?.[0] ?? "required") : mode,
      stream: path.endsWith(":streamGenerateContent"),
      responseFormat: generation?.responseMimeType === "application/json" ? { schema } : undefined,
    };
  },

  // Source: packages/ai/src/utils/overflow.ts in badlogic/pi-mono.
  tooLong: (tokens, limit) =>
    `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${limit}).`,
} satisfies WireFormat<GoogleBody>;

function errorBody({ status: code, message, fields, headers }: ProviderError) {
  const error = { code, message, status: STATUSES[code] ?? "INTERNAL", ...fields };
  const retryAfter = headers["retry-after"];
  if (retryAfter === undefined) return { error };
  // Google says when to retry in the body.
  const seconds = Number.isNaN(Number(retryAfter)) ? (Date.parse(retryAfter) - Date.now()) / 1000 : Number(retryAfter);
  const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${Math.max(seconds, 0)}s` }];
  return { error: { ...error, details } };
}

function toModelMessages({ role, parts }: GoogleBody["contents"][number]): ModelMessage[] {
  const results = parts.flatMap(({ functionResponse: result }) => {
    if (!result) return [];
    const output = result.response?.result ?? result.response?.output;
    const text = typeof output === "string" ? output : JSON.stringify(result.response ?? {});
    return toMessage({ role: "tool", text, toolCallId: result.id, files: result.parts?.map(toFile) });
  });
  if (results.length === parts.length) return results;
  const thoughts = parts.filter((part) => part.thought);
  const rest = toMessage({
    role: role === "model" ? "assistant" : "user",
    text: textOf(parts.filter((part) => !part.thought)),
    files: parts.map(toFile),
    toolCalls: parts.flatMap(({ functionCall: call }) =>
      call ? { id: call.id ?? "", name: call.name ?? "", args: call.args ?? {} } : [],
    ),
    reasoning: parts.some((part) => part.thought || part.thoughtSignature) ? textOf(thoughts) : undefined,
  });
  return [...results, rest];
}

function toFile({ inlineData: file }: Pick<Part, "inlineData">): ModelFile | undefined {
  return file && { mediaType: file.mimeType ?? "", data: file.data ?? "" };
}

/**
 * Writes an answer as the Gemini API does. With `strict`, calls have ids, every chunk has the usage so far, and the
 * signature goes on the first call, or else on the last text.
 */
export function writeCandidate(answer: Answer, strict?: { thoughtSignature?: string }): ReplyWriter {
  const { reasoning, ending, usage } = answer;
  const calls = answer.toolCalls.map(({ id, name, args }, index) => ({
    functionCall: { ...(strict && { id }), name, args: parseArgs(args) },
    ...(index === 0 && strict),
  }));
  const thoughts = reasoning ? [{ text: reasoning, thought: true }] : [];
  const lastParts = (text: string) =>
    calls.length === 0 ? [{ text, ...strict }] : text ? [{ text }, ...calls] : calls;

  // Google counts reasoning apart from the candidates' tokens.
  const answerTokens = usage.outputTokens - usage.reasoningTokens;
  const usageAt = (tokens: number) => ({
    promptTokenCount: usage.inputTokens,
    candidatesTokenCount: tokens,
    totalTokenCount: usage.inputTokens + usage.reasoningTokens + tokens,
    ...(usage.cachedTokens > 0 && { cachedContentTokenCount: usage.cachedTokens }),
    ...(usage.reasoningTokens > 0 && { thoughtsTokenCount: usage.reasoningTokens }),
  });
  const finishReason = ending ? (ENDINGS[ending] ?? ending) : "STOP";
  const response = (parts: object[], usageMetadata?: object, finishReason?: string) => ({
    candidates: [{ index: 0, content: { role: "model", parts }, finishReason }],
    usageMetadata,
  });
  let sent = 0;
  const chunk = (parts: object[]) => sse(response(parts, strict && usageAt(Math.min(sent, answerTokens))));
  const last = (parts: object[]) => response(parts, usageAt(answerTokens), finishReason);

  return {
    whole: () => last([...thoughts, ...lastParts(answer.text)]),
    open: () => "",
    ping: () => chunk([{ text: "", thought: true }]),
    think: () => (thoughts.length > 0 ? chunk(thoughts) : ""),
    token(text) {
      sent++;
      return chunk([{ text }]);
    },
    close: () => sse(last(lastParts(""))),
    fail: (error) => sse(errorBody(error)),
  };
}
