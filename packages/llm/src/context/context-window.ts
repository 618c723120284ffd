import { BradkError, IncompleteReplyError } from "@bradk/core";
import { finishReason, noteTrimmed } from "@bradk/core/calls";
import type { AIMessage } from "@langchain/core/messages";
import { tooLong } from "../call/failure.js";
import type { ModelCallRequest, SendRequest } from "../call/request.js";
import { type FittedRequest, fitRequest } from "./fit-request.js";
import { replyRoom, type StatedLimit, statedLimit } from "./stated-limit.js";
import { requestTokens } from "./token-estimate.js";

const MAX_REFUSALS = 10;
/** Allows for the error of an estimate. */
const MARGIN = 0.95;

/** Keeps the requests to one model within its context window, as configured or as its refusals show it. */
export class ContextWindow {
  readonly #configured: number | undefined;
  readonly #maxOutputTokens: number | undefined;
  /** The most tokens for a prompt. */
  #budget: number | undefined;

  constructor({ contextWindow, maxOutputTokens }: { contextWindow?: number; maxOutputTokens?: number } = {}) {
    this.#configured = contextWindow;
    this.#maxOutputTokens = maxOutputTokens;
    this.#budget = contextWindow && this.#promptBudget({ window: contextWindow });
  }

  /** Shortens the request until `next` takes it. `canRestart` says whether streamed text can be taken back. */
  async wrapModelCall(request: ModelCallRequest, next: SendRequest, canRestart: () => boolean): Promise<AIMessage> {
    let fitted = this.#firstFit(request);
    let learned: number | undefined;
    for (let refusals = 0; ; refusals++) {
      try {
        if (fitted?.trimmed) noteTrimmed(fitted.trimmed);
        const reply = await next(fitted?.request ?? request);
        // Only the model's own figure is kept. How far an estimate is off depends on the conversation.
        if (learned) this.#budget = Math.min(learned, this.#budget ?? learned);
        return reply;
      } catch (error) {
        const isRefusal = BradkError.is(error, "context_overflow");
        const limit = isRefusal ? statedLimit(String(error.cause)) : this.#filledWindow(error);
        if (!limit || refusals >= MAX_REFUSALS || !canRestart()) throw error;
        const sent = fitted?.tokens ?? requestTokens(request);
        const stated = this.#promptBudget(limit);
        if (isRefusal) learned = stated ?? learned;
        fitted = shorterFit(request, sent, nextBudget(sent, stated, limit.prompt, refusals));
        if (fitted.tokens >= sent) throw error;
      }
    }
  }

  #firstFit(request: ModelCallRequest): FittedRequest | undefined {
    const fitted = this.#budget === undefined ? undefined : fitRequest(request, this.#budget);
    if (fitted && this.#configured && fitted.tokens > this.#configured * MARGIN) throw tooLong();
    return fitted;
  }

  #promptBudget({ window, reply = this.#maxOutputTokens }: StatedLimit): number | undefined {
    if (!window) return undefined;
    return (window - (reply ? Math.min(reply, window * 0.8) : replyRoom(window))) * MARGIN;
  }

  /** A server may take a prompt that leaves no room for the reply, and cut the reply where the window ends. */
  #filledWindow(error: unknown): StatedLimit | undefined {
    if (!(error instanceof IncompleteReplyError) || error.code !== "model_truncated") return undefined;
    const { input_tokens: prompt = 0, total_tokens: window = 0 } = error.reply.usage_metadata ?? {};
    // Most servers report this as the output limit. But windows are round numbers, and few totals are round by chance.
    const isRound = [this.#configured ?? 1024, 512, 500].some((unit) => window >= unit - 2 && (window + 2) % unit <= 3);
    const isFull = isRound || /context_window|model_length/.test(finishReason(error.reply) ?? "");
    return isFull && prompt > (this.#promptBudget({ window }) ?? prompt) ? { window, prompt } : undefined;
  }
}

/** In estimated tokens. With too few figures to go by, it takes off a quarter, and from then on a half. */
function nextBudget(sent: number, stated: number | undefined, counted: number | undefined, refusals: number): number {
  const byFigures = stated && (counted ? (stated * sent) / counted : stated);
  return byFigures && byFigures < sent * MARGIN && refusals < 3 ? byFigures : sent * (refusals === 0 ? 0.75 : 0.5);
}

/** The fit to `budget`, or the shortest there is if that saves nothing. */
function shorterFit(request: ModelCallRequest, sent: number, budget: number): FittedRequest {
  const fitted = fitRequest(request, budget);
  return fitted.tokens < sent ? fitted : fitRequest(request, 0);
}
