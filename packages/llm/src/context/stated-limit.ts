/** The figures in a provider's refusal of a request that is too long, in its own tokens. */
export interface StatedLimit {
  window?: number;
  /** The size of the refused prompt. */
  prompt?: number;
  /** What the request asked to be kept for the reply. */
  reply?: number;
}

const WORDINGS: Record<keyof StatedLimit, RegExp[]> = {
  window: [
    /maximum (?:context|prompt) length (?:is|of) (\d+)/i, // OpenAI, DeepSeek, vLLM, OpenRouter, xAI
    /configured limit of (\d+)/i, // OpenAI
    /(?:tokens|\+ \d+) > (\d+)/i, // Anthropic
    /tokens allowed \(?(\d+)/i, // Gemini
    /context size \((\d+)|"n_ctx": ?(\d+)/i, // llama.cpp
    /(\d+) maximum context length/i, // Mistral
    /(?:context (?:window|length)|model length|the limit) (?:of |is |\()(\d+)/i,
  ],
  prompt: [
    /(\d+) (?:in the messages|input tokens)/i,
    /(?:resulted in|too long:|context limit:|contains|token count \(|request \(|"n_prompt_tokens":) ?(\d+)/i,
    /you requested (?:about )?(\d+)/i,
  ],
  reply: [/(\d+) in the (?:completion|output)/i, /context limit: \d+ \+ (\d+)/i],
};

/** What is kept of a window for the reply, when no output limit is set. */
export function replyRoom(window: number): number {
  return Math.min(8192, Math.floor(window / 5));
}

/** Reads whichever figures the refusal gives. */
export function statedLimit(refusal: string): StatedLimit {
  const text = refusal.replace(/(?<=\d),(?=\d{3}\b)/g, "");
  const find = (figure: keyof StatedLimit) => {
    const match = WORDINGS[figure].map((wording) => wording.exec(text)).find(Boolean);
    return Number(match?.slice(1).find(Boolean)) || undefined;
  };
  return { window: find("window"), prompt: find("prompt"), reply: find("reply") };
}
