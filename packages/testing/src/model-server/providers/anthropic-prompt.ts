import { countTokens, textOf } from "../../model/messages.js";
import { type AnthropicBlock, type AnthropicBody, blocksOf } from "../formats/anthropic.js";
import { digest } from "../formats/signatures.js";
import type { ReceivedRequest } from "../formats/wire-format.js";

/** A tool, or a block of the system prompt or of a message, in the order that Claude reads them. */
export interface PromptEntry {
  block: AnthropicBlock;
  /** Where it is, as errors put it. */
  path: string;
  /** A digest of the prompt up to and including this entry, without thinking blocks and cache markers. */
  prefix: string;
  /** The tokens of that much of the prompt. */
  tokens: number;
}

// Source: platform.claude.com/docs/en/models/fable-5-1/whats-new-fable-5-1. Older models need more.
const MIN_CACHED_TOKENS = 512;

/** Whether a block holds reasoning. */
export function isThinking({ type }: AnthropicBlock): boolean {
  return type === "thinking" || type === "redacted_thinking";
}

/** The request's prompt, entry by entry. */
export function promptOf({ tools = [], system, messages }: AnthropicBody): PromptEntry[] {
  const entries: PromptEntry[] = [];
  const add = (role: string, block: AnthropicBlock, path: string) => {
    const { prefix = "", tokens = 0 } = entries.at(-1) ?? {};
    entries.push({
      block,
      path,
      prefix: isThinking(block) ? prefix : digest(prefix, role, contentOf(block)),
      tokens: tokens + countTokens(block.text ?? textOf(block.content)),
    });
  };
  for (const [i, tool] of tools.entries())
    if (!tool.defer_loading) add("tool", { type: "tool", ...tool }, `tools.${i}`);
  for (const [i, block] of blocksOf(system || []).entries()) add("system", block, `system.${i}`);
  for (const [i, { role, content }] of messages.entries()) {
    for (const [j, block] of blocksOf(content).entries()) add(role, block, `messages.${i}.content.${j}`);
  }
  return entries;
}

function contentOf({ cache_control: _, content, ...block }: AnthropicBlock): object {
  return { ...block, content: content && blocksOf(content).map(contentOf) };
}

/** Reads the longest prefix that is cached, and writes the rest up to the last marker. With no marker, does neither. */
export function applyCache({ body, model, server }: ReceivedRequest<AnthropicBody>, inputTokens: number) {
  const prompt = promptOf(body);
  const marked = prompt.filter(
    (entry) =>
      entry.tokens >= MIN_CACHED_TOKENS &&
      (entry.block.cache_control || (body.cache_control && entry === prompt.at(-1))),
  );
  const last = marked.at(-1);
  const reach = last ? prompt.slice(0, prompt.indexOf(last) + 1) : [];
  const hit = reach.findLast(({ prefix }) => server.promptCache.has(model + prefix));
  for (const { prefix } of marked) server.promptCache.add(model + prefix);
  const tokensOf = (entry?: PromptEntry) => Math.min(entry?.tokens ?? 0, inputTokens);
  return { cachedTokens: tokensOf(hit), cacheWriteTokens: tokensOf(last) - tokensOf(hit) };
}
