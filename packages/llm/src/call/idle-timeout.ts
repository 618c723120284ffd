import { BradkError } from "@bradk/core";
import { unlessAborted } from "@bradk/core/spi";
import type { AIMessage } from "@langchain/core/messages";
import { ModelTimeout } from "./failure.js";
import { followSignals } from "./follow-signals.js";
import type { AttemptListener, Model } from "./model.js";
import type { ModelCallRequest } from "./request.js";

/** A reply may take this long, or five time-outs if that is longer. */
const REPLY_LIMIT_MS = 600_000;

/** Makes one attempt, until it settles, `outer` aborts, or the model has sent nothing for `timeoutMs`. */
export async function sendWithTimeout(
  model: Model,
  request: ModelCallRequest,
  timeoutMs: number,
  { signal: outer, onText, onUsage }: Omit<AttemptListener, "onAlive">,
): Promise<AIMessage> {
  outer.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const release = followSignals(controller, [outer]);
  const silent = `The model was silent for ${timeoutMs / 1000} s. Try again, or raise the model's time-out.`;
  const timer = setTimeout(() => controller.abort(new ModelTimeout(silent)), timeoutMs);
  const limitMs = Math.max(REPLY_LIMIT_MS, 5 * timeoutMs);
  const deadline = performance.now() + limitMs;
  const onAlive = () => {
    if (performance.now() > deadline) controller.abort(endlessReply(limitMs));
    else if (!signal.aborted) timer.refresh();
  };
  const listener = { signal, onAlive, onUsage, onText: onText && ((text: string) => signal.aborted || onText(text)) };
  try {
    // A race, because a model may ignore its signal.
    return await unlessAborted(model.send(request, listener), signal);
  } catch (error) {
    // A reply that failed part-way may still hold its socket.
    controller.abort(error);
    throw error;
  } finally {
    clearTimeout(timer);
    release();
  }
}

/** It is not retried, since another attempt would take just as long. */
function endlessReply(limitMs: number): BradkError {
  const cause = `The model was still writing after ${limitMs / 1000} s, and may be repeating itself.`;
  return new BradkError("model_timeout", `${cause} Set max-output-tokens, or raise the model's time-out.`);
}
