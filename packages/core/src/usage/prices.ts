import type { Settings } from "../settings/settings.js";
import type { ModelUsage } from "./bill.js";

type Price = Settings["prices"][string];

/** The price under the model's name, or under that name without its date: `gpt-4.1` covers `gpt-4.1-2025-04-14`. */
export function priceOf(prices: Settings["prices"], model: string): Price | undefined {
  const name = [model, model.replace(/-\d{4}-?\d{2}-?\d{2}$/, "")].find((name) => Object.hasOwn(prices, name));
  return name === undefined ? undefined : prices[name];
}

/** What Anthropic charges for writing to its five-minute cache, as a multiple of the input price. */
const CACHE_WRITE_RATE = 1.25;

/** What `usage` costs. Prices are per million tokens. */
export function costOf(usage: ModelUsage, price: Price): number {
  const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
  const { input, output, cachedInput = input, cacheWrite = input * CACHE_WRITE_RATE } = price;
  const plain = inputTokens - cachedTokens - cacheWriteTokens;
  return (plain * input + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
}
