import { BradkError, IncompleteReplyError } from "@bradk/core";
import { finishReason, noteTrimmed } from "@bradk/core/calls";
import type { ModelCaller } from "../call/call-model.js";
import { tooLong } from "../call/failure.js";
import type { ChatModelClientConfigFields } from "../config/config-fields.js";
import { fitRequest } from "./fit-request.js";
import { replyRoom, type StatedLimit, statedLimit } from "./stated-limit.js";
import { requestTokens } from "./token-estimate.js";

const MAX_REFUSALS = 10;
/** Allows for the error of an estimate. */
const MARGIN = 0.95;

type TokenLimits = Pick<ChatModelClientConfigFields, "contextWindow" | "maxOutputTokens">;

/** Keeps the requests to one model within its context window, as configured or as its refusals show it. */
export function withContextWindow(call: ModelCaller, limits: TokenLimits): ModelCaller {
  const { contextWindow } = limits;
  let budget = promptBudget({ window: contextWindow }, limits);
  return async (request, context) => {
    let fitted = budget === undefined ? undefined : fitRequest(request, budget);
    if (fitted && contextWindow && fitted.tokens > contextWindow * MARGIN) throw tooLong();
    let learned: number | undefined;
    for (let refusals = 0; ; refusals++) {
      try {
        if (fitted?.trimmed) noteTrimmed(fitted.trimmed);
        const reply = await call(fitted?.request ?? request, context);
        // Only the model's own figure is kept. How far an estimate is off depends on the conversation.
        if (learned) budget = Math.min(learned, budget ?? learned);
        return reply;
      } catch (error) {
        const isRefusal = BradkError.is(error, "context_overflow");
        const limit = isRefusal ? statedLimit(String(error.cause)) : filledWindow(error, limits);
        if (!limit || refusals >= MAX_REFUSALS || !context.canRestart()) throw error;
        const sent = fitted?.tokens ?? requestTokens(request);
        const stated = promptBudget(limit, limits);
        if (isRefusal) learned = stated ?? learned;
        fitted = fitRequest(request, nextBudget(sent, stated, limit.prompt, refusals));
        // If that saves nothing, the shortest fit there is may.
        if (fitted.tokens >= sent) fitted = fitRequest(request, 0);
        if (fitted.tokens >= sent) throw error;
      }
    }
  };
}

/** The most tokens for a prompt. */
function promptBudget({ window, reply }: StatedLimit, { maxOutputTokens }: TokenLimits): number | undefined {
  if (!window) return undefined;
  const output = reply ?? maxOutputTokens;
  return (window - (output ? Math.min(output, window * 0.8) : replyRoom(window))) * MARGIN;
}

/** A server may take a prompt that leaves no room for the reply, and cut the reply where the window ends. */
function filledWindow(error: unknown, limits: TokenLimits): StatedLimit | undefined {
  if (!(error instanceof IncompleteReplyError) || error.code !== "model_truncated") return undefined;
  const { input_tokens: prompt = 0, total_tokens: window = 0 } = error.reply.usage_metadata ?? {};
  // Most servers report this as the output limit. But windows are round numbers, and few totals are round by chance.
  const units = [limits.contextWindow ?? 1024, 512, 500];
  const isRound = units.some((unit) => window >= unit - 2 && (window + 2) % unit <= 3);
  const isFull = isRound || /context_window|model_length/.test(finishReason(error.reply) ?? "");
  return isFull && prompt > (promptBudget({ window }, limits) ?? prompt) ? { window, prompt } : undefined;
}

/** In estimated tokens. With too few figures to go by, it takes off a quarter, and from then on a half. */
function nextBudget(sent: number, stated: number | undefined, counted: number | undefined, refusals: number): number {
  const byFigures = stated && (counted ? (stated * sent) / counted : stated);
  return byFigures && byFigures < sent * MARGIN && refusals < 3 ? byFigures : sent * (refusals === 0 ? 0.75 : 0.5);
}
