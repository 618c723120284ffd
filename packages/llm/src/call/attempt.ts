import { BradkError, type Usage } from "@bradk/core";
import { observeModelCall } from "@bradk/core/calls";
import { ConnectionMonitor, unlessAborted } from "@bradk/core/spi";
import type { UsageMetadata } from "@langchain/core/messages";
import { ModelTimeout } from "./failure.js";
import type { AttemptListener, Model } from "./model.js";
import { completeUsage } from "./reply.js";
import { allMessages, type ModelCallRequest } from "./request.js";
import { toolSpec } from "./tool-specs.js";

/** A reply may take this long, or five time-outs if that is longer. */
const REPLY_LIMIT_MS = 600_000;

/** What all the attempts of one call share, on whichever model. */
export interface CallContext {
  signal: AbortSignal;
  /** Undefined when the text is not streamed to anyone. */
  onText: ((text: string) => void) | undefined;
  /** See `AttemptListener`. */
  wantsEachToken: boolean;
  /** An attempt is about to start, so the text of any earlier one must be discarded. */
  onAttempt(): void;
  /** False once text has gone to someone who cannot take it back. */
  canRestart(): boolean;
  onUsage(usage: Usage): void;
}

/** Makes and bills one attempt. It stops when the call does, or when the model has sent nothing for `timeoutMs`. */
export function attempt(model: Model, timeoutMs: number, request: ModelCallRequest, context: CallContext) {
  const { name, provider } = model;
  const tools = () => request.tools.map(toolSpec).flatMap((spec) => ("function" in spec ? spec.function.name : []));
  // The time-out starts inside, since the run may first wait for a calling agent to grant more budget.
  return observeModelCall({ name, provider, input: allMessages(request), tools }, async (bill) => {
    const timeoutError = () =>
      new ModelTimeout(`The model was silent for ${timeoutMs / 1000} s. Try again, or raise the model's time-out.`);
    const monitor = new ConnectionMonitor({ timeoutMs, signal: context.signal, timeoutError });
    const { signal, heardAt: started } = monitor;
    const limitMs = Math.max(REPLY_LIMIT_MS, 5 * timeoutMs);
    let spent: Partial<UsageMetadata> | undefined;
    const listener: AttemptListener = {
      signal,
      onAlive() {
        if (!signal.aborted) monitor.heard();
        if (monitor.heardAt - started > limitMs) monitor.stop(endlessReply(limitMs));
      },
      onText: context.onText && ((text) => signal.aborted || context.onText?.(text)),
      wantsEachToken: context.wantsEachToken,
      onUsage(usage) {
        spent = usage;
      },
    };
    try {
      // A race, because a model may ignore its signal.
      const reply = await unlessAborted(model.send(request, listener), signal);
      spent = reply.usage_metadata ?? {};
      return reply;
    } catch (error) {
      // A reply that failed part-way may still hold its socket.
      monitor.stop(error);
      throw error;
    } finally {
      monitor.release();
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

/** It is not retried, since another attempt would take just as long. */
function endlessReply(limitMs: number): BradkError {
  const cause = `The model was still writing after ${limitMs / 1000} s, and may be repeating itself.`;
  return new BradkError("model_timeout", `${cause} Set max-output-tokens, or raise the model's time-out.`);
}
