import type { Usage } from "@bradk/core";
import { endingOf, incompleteReply, observeModelCall, withNote } from "@bradk/core/calls";
import type { AIMessage, UsageMetadata } from "@langchain/core/messages";
import type { CallLimits } from "../config/call-limits.js";
import { cutReply, garbledReply } from "./failure.js";
import type { Model } from "./model.js";
import { completeUsage } from "./reply.js";
import { allMessages, type ModelCallRequest } from "./request.js";
import { withRetries } from "./retries.js";
import { untilSilent } from "./silence.js";

/** What all the attempts of one call share, on whichever model. */
export interface CallScope {
  signal: AbortSignal;
  /** Undefined when nobody gets the text before the reply is whole. */
  onText: ((text: string) => void) | undefined;
  /** An attempt is about to start, so the text of any earlier one is void. */
  onAttempt(): void;
  /** False once text has gone to someone who cannot take it back. */
  canRestart(): boolean;
  onUsage(usage: Usage): void;
}

/** Calls one model, with its time-out and retries. Each attempt is billed, and only a whole reply is returned. */
export function callModel(
  model: Model,
  { timeoutMs, maxRetries }: Required<CallLimits>,
  request: ModelCallRequest,
  scope: CallScope,
): Promise<AIMessage> {
  const attempt = async (correction?: string) => {
    scope.onAttempt();
    const reply = await billedAttempt(model, timeoutMs, correction ? corrected(request, correction) : request, scope);
    const ending = endingOf(reply);
    if (ending === "whole") return reply;
    // The server's faults, which another attempt may not meet.
    throw ending === "garbled" ? garbledReply() : ending === "abandoned" ? cutReply() : incompleteReply(reply);
  };
  return withRetries(attempt, { maxRetries, signal: scope.signal, canRestart: scope.canRestart });
}

function billedAttempt(model: Model, timeoutMs: number, request: ModelCallRequest, scope: CallScope) {
  const { name, provider } = model;
  // The time-out starts inside, since the run may first wait for a calling agent to grant more budget.
  return observeModelCall({ name, provider, input: allMessages(request) }, async (bill) => {
    const started = performance.now();
    let spent: UsageMetadata | undefined;
    const onUsage = (usage: UsageMetadata) => {
      spent = completeUsage(usage);
    };
    try {
      const reply = await untilSilent(
        (signal, onAlive) => {
          const onText = scope.onText && ((text: string) => signal.aborted || scope.onText?.(text));
          return model.send(request, { signal, onAlive, onText, onUsage });
        },
        scope.signal,
        timeoutMs,
      );
      spent = reply.usage_metadata ?? { input_tokens: 0, output_tokens: 0, total_tokens: 0 };
      return reply;
    } finally {
      if (spent) {
        bill(spent);
        const { input_tokens: inputTokens, output_tokens: outputTokens, total_tokens: totalTokens } = spent;
        scope.onUsage({ inputTokens, outputTokens, totalTokens, inferenceTime: (performance.now() - started) / 1000 });
      }
    }
  });
}

/** The note goes into the last message, since some chat templates refuse a user's message after a tool's or a user's. */
function corrected(request: ModelCallRequest, note: string): ModelCallRequest {
  const last = request.messages.at(-1);
  if (last?.type !== "human" && last?.type !== "tool") return request;
  return { ...request, messages: [...request.messages.slice(0, -1), withNote(last, note)] };
}
