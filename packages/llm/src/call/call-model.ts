import { BradkError, isControlFlow } from "@bradk/core";
import { endingOf, incompleteReply, withNote } from "@bradk/core/calls";
import { backoffMs, sleep } from "@bradk/core/spi";
import type { AIMessage } from "@langchain/core/messages";
import type { CallLimits } from "../config/config-fields.js";
import { attempt, type CallContext } from "./attempt.js";
import { cutReply, describeFailure, garbledReply } from "./failure.js";
import type { Model } from "./model.js";
import type { ModelCallRequest } from "./request.js";

const BACKOFF = { firstMs: 500, maxMs: 8_000, jitter: 0.5 };
const MAX_RETRY_AFTER_MS = 60_000;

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
      const reply = await attempt(model, timeoutMs, withCorrection(request, correction), context);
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

/** The note joins the last message, since some chat templates refuse a user's message after a tool's or a user's. */
function withCorrection(request: ModelCallRequest, note: string | undefined): ModelCallRequest {
  const last = request.messages.at(-1);
  if (!note || (last?.type !== "human" && last?.type !== "tool")) return request;
  return { ...request, messages: [...request.messages.slice(0, -1), withNote(last, note)] };
}
