import type { Settings } from "../config/settings.js";
import type { ModelUsage } from "./bill.js";

type Price = Settings["prices"][string];

/** The price under the model's name, or under that name without its date: `gpt-4.1` covers `gpt-4.1-2025-04-14`. */
export function priceOf(prices: Settings["prices"], model: string): Price | undefined {
  const name = [model, model.replace(/-\d{4}-?\d{2}-?\d{2}$/, "")].find((name) => Object.hasOwn(prices, name));
  return name === undefined ? undefined : prices[name];
}

/** What `usage` costs. Prices are per million tokens. */
export function costOf(usage: ModelUsage, price: Price): number {
  const cached = usage.cachedTokens ?? 0;
  const input = (usage.inputTokens - cached) * price.input + cached * (price.cachedInput ?? price.input);
  return (input + usage.outputTokens * price.output) / 1e6;
}
