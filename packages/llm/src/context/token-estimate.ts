import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { estimateTokenCount } from "tokenx";
import { partsOf } from "../call/content.js";
import type { ModelCallRequest } from "../call/request.js";
import { toolSpec } from "../call/tool-specs.js";

/** A message's role and the marks around it. */
const TOKENS_PER_MESSAGE = 5;
/** About the least that an image costs. If a file costs more than there is room for, the provider's refusal says so. */
const TOKENS_PER_FILE = 256;

/** A longer text is judged by its two ends. */
const SAMPLE_CHARS = 40_000;

const counted = new WeakMap<object, number>();

function once(key: object, count: () => number): number {
  const tokens = counted.get(key) ?? count();
  counted.set(key, tokens);
  return tokens;
}

/** tokenx knows one large vocabulary. Smaller ones need more for long words, and for runs of blanks or of one letter. */
function textTokens(text: string): number {
  const sample = text.length > SAMPLE_CHARS ? text.slice(0, SAMPLE_CHARS / 2) + text.slice(-SAMPLE_CHARS / 2) : text;
  return Math.ceil(text.length * Math.max(sample ? estimateTokenCount(sample) / sample.length : 0, 1 / 4));
}

/** About how many tokens a message takes. */
export function tokensOf(message: BaseMessage): number {
  return once(message, () => {
    const { reasoning_content: reasoning = "" } = message.additional_kwargs;
    const calls = AIMessage.isInstance(message) && message.tool_calls?.length ? JSON.stringify(message.tool_calls) : "";
    return partsOf(message).reduce(
      (sum, part) => sum + (part.type === "text" ? textTokens(part.text) : TOKENS_PER_FILE),
      TOKENS_PER_MESSAGE + textTokens(`${reasoning}${calls}`),
    );
  });
}

/** About how many tokens these messages take. */
export function sumTokens(messages: readonly BaseMessage[]): number {
  return messages.reduce((sum, message) => sum + tokensOf(message), 0);
}

/** About how many tokens a request takes. */
export function requestTokens({ systemPrompt = "", tools, messages, outputSchema }: ModelCallRequest): number {
  return tools.reduce(
    (sum: number, tool) => sum + once(tool, () => textTokens(JSON.stringify(toolSpec(tool)))),
    textTokens(systemPrompt + (outputSchema ? JSON.stringify(outputSchema) : "")) + sumTokens(messages),
  );
}
