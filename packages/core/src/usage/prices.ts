import type { UsageMetadata } from "@langchain/core/messages";
import type { Settings } from "../settings/settings.js";
import { addUsage, type ModelUsage, NO_USAGE } from "./bill.js";

/** The prices of the config, by model. */
export type Prices = Settings["prices"];
type Price = Prices[string];

/** The price under the model's name, or under that name without its date: `gpt-4.1` covers `gpt-4.1-2025-04-14`. */
export function priceOf(prices: Prices, model: string): Price | undefined {
  const name = [model, model.replace(/-\d{4}-?\d{2}-?\d{2}$/, "")].find((name) => Object.hasOwn(prices, name));
  return name === undefined ? undefined : prices[name];
}

/** What Anthropic charges for writing to its five-minute cache, as a multiple of the input price. */
const CACHE_WRITE_RATE = 1.25;

/** What `usage` costs. Prices are per million tokens. */
function costOf(usage: ModelUsage, price: Price): number {
  const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
  const { input, output, cachedInput = input, cacheWrite = input * CACHE_WRITE_RATE } = price;
  const plain = inputTokens - cachedTokens - cacheWriteTokens;
  return (plain * input + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
}

const count = (value: unknown) => (typeof value === "number" && value > 0 && Number.isFinite(value) ? value : 0);

/** The usage of one model call, from what LangChain reports of it. A count that makes no sense is left out. */
export function modelUsage(reported: UsageMetadata | undefined, seconds: number, price?: Price): ModelUsage {
  const [inputTokens, outputTokens] = [count(reported?.input_tokens), count(reported?.output_tokens)];
  const totalTokens = count(reported?.total_tokens) || inputTokens + outputTokens;
  const usage: ModelUsage = addUsage(NO_USAGE, { inputTokens, outputTokens, totalTokens, inferenceTime: seconds });
  const { cache_read: cached, cache_creation: written } = reported?.input_token_details ?? {};
  const reasoning = reported?.output_token_details?.reasoning;
  // Some LangChain packages add up a count that each chunk repeats. More than the input cannot have been cached.
  if (count(cached) + count(written) <= inputTokens) {
    if (count(cached)) usage.cachedTokens = cached;
    if (count(written)) usage.cacheWriteTokens = written;
  }
  if (count(reasoning)) usage.reasoningTokens = reasoning;
  if (price) usage.cost = costOf(usage, price);
  return usage;
}
