import type { Bill, ModelUsage } from "@bradk/core";
import { addUsage } from "@bradk/core/spi";

/** What was spent between two bills, as AG-UI's `TokenUsage`. Workers that name no model share an entry without one. */
export function usageBetween(before: Bill, after: Bill) {
  const earlier = new Map(Object.entries(before.byModel));
  const named = Object.entries(after.byModel).map(([model, now]) => ({ model, ...tokens(now, earlier.get(model)) }));
  return [...named, tokens(unnamed(after), unnamed(before))].filter(({ totalTokens = 0 }) => totalTokens > 0);
}

const unnamed = ({ total, byModel }: Bill) =>
  Object.values(byModel).reduce((rest, usage) => addUsage(rest, usage, -1), total);

function tokens(now: ModelUsage, before: ModelUsage | undefined) {
  const more = (key: keyof ModelUsage) =>
    now[key] === undefined ? undefined : Math.max(0, now[key] - (before?.[key] ?? 0));
  return {
    inputTokens: more("inputTokens"),
    outputTokens: more("outputTokens"),
    totalTokens: more("totalTokens"),
    reasoningTokens: more("reasoningTokens"),
    cachedInputTokens: more("cachedTokens"),
    cacheWriteInputTokens: more("cacheWriteTokens"),
  };
}
