import { BradkError, isControlFlow, type Usage } from "@bradk/core";
import { endingOf, incompleteReply, observeModelCall, withNote } from "@bradk/core/calls";
import { backoffMs, sleep } from "@bradk/core/spi";
import type { AIMessage, UsageMetadata } from "@langchain/core/messages";
import type { CallLimits } from "../config/config-fields.js";
import { cutReply, describeFailure, garbledReply } from "./failure.js";
import { sendWithTimeout } from "./idle-timeout.js";
import type { Model } from "./model.js";
import { completeUsage } from "./reply.js";
import { allMessages, type ModelCallRequest } from "./request.js";

const BACKOFF = { firstMs: 500, maxMs: 8_000, jitter: 0.5 };
const MAX_RETRY_AFTER_MS = 60_000;

/** What all the attempts of one call share, on whichever model. */
export interface CallContext {
  signal: AbortSignal;
  /** Undefined when the text is not streamed to anyone. */
  onText: ((text: string) => void) | undefined;
  /** An attempt is about to start, so the text of any earlier one must be discarded. */
  onAttempt(): void;
  /** False once text has gone to someone who cannot take it back. */
  canRestart(): boolean;
  onUsage(usage: Usage): void;
}

/** Makes one call, of however many attempts. */
export type ModelCaller = (request: ModelCallRequest, context: CallContext) => Promise<AIMessage>;

/** Calls one model, with its time-out and retries. Each attempt is billed, and only a whole reply is returned. */
export async function callModel(
  model: Model,
  { timeoutMs, maxRetries }: Required<CallLimits>,
  request: ModelCallRequest,
  context: CallContext,
): Promise<AIMessage> {
  let correction: string | undefined;
  for (let tries = 1; ; tries++) {
    context.signal.throwIfAborted();
    try {
      context.onAttempt();
      const reply = await billedAttempt(model, timeoutMs, withCorrection(request, correction), context);
      const ending = endingOf(reply);
      if (ending === "whole") return reply;
      // The first two are the server's faults, so they are retried.
      throw ending === "garbled" ? garbledReply() : ending === "abandoned" ? cutReply() : incompleteReply(reply);
    } catch (error) {
      context.signal.throwIfAborted();
      if (isControlFlow(error) || BradkError.is(error)) throw error;
      const failure = describeFailure(error);
      if (!failure.retry || !context.canRestart() || tries > maxRetries) throw failure.error;
      correction ??= failure.correction;
      await sleep(Math.min(failure.retryAfterMs ?? backoffMs(tries, BACKOFF), MAX_RETRY_AFTER_MS), context.signal);
    }
  }
}

function billedAttempt(model: Model, timeoutMs: number, request: ModelCallRequest, context: CallContext) {
  const { name, provider } = model;
  // The time-out starts inside, since the run may first wait for a calling agent to grant more budget.
  return observeModelCall({ name, provider, input: allMessages(request) }, async (bill) => {
    const started = performance.now();
    let spent: Partial<UsageMetadata> | undefined;
    const onUsage = (usage: Partial<UsageMetadata>) => {
      spent = usage;
    };
    try {
      const reply = await sendWithTimeout(model, request, timeoutMs, { ...context, onUsage });
      spent = reply.usage_metadata ?? {};
      return reply;
    } finally {
      if (spent) {
        const usage = completeUsage(spent);
        bill(usage);
        const { input_tokens: inputTokens, output_tokens: outputTokens, total_tokens: totalTokens } = usage;
        const inferenceTime = (performance.now() - started) / 1000;
        context.onUsage({ inputTokens, outputTokens, totalTokens, inferenceTime });
      }
    }
  });
}

/** The note joins the last message, since some chat templates refuse a user's message after a tool's or a user's. */
function withCorrection(request: ModelCallRequest, note: string | undefined): ModelCallRequest {
  const last = request.messages.at(-1);
  if (!note || (last?.type !== "human" && last?.type !== "tool")) return request;
  return { ...request, messages: [...request.messages.slice(0, -1), withNote(last, note)] };
}
