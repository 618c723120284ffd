import { BradkError, currentRun, type ErrorCode } from "@bradk/core";
import type { AIMessage } from "@langchain/core/messages";
import type { CallContext } from "../call/call-model.js";
import type { ModelCallRequest } from "../call/request.js";

/** A model, with its context window, retries and time-out around it. */
export interface ManagedModel {
  name: string;
  call(request: ModelCallRequest, context: CallContext): Promise<AIMessage>;
}

/** Faults of one model or its provider. A refusal or a content filter is a decision, so no other model is asked. */
const WORTH_ANOTHER_MODEL: readonly ErrorCode[] = [
  "model_error",
  "model_timeout",
  "model_output",
  "model_incomplete",
  "context_overflow",
  "unsupported",
];

/** Tries each model in turn until one answers. The last failure is thrown. */
export async function callWithFallbacks(
  [model, next, ...rest]: readonly [ManagedModel, ...ManagedModel[]],
  request: ModelCallRequest,
  context: CallContext,
): Promise<AIMessage> {
  try {
    return await model.call(request, context);
  } catch (error) {
    const isFault = BradkError.is(error) && WORTH_ANOTHER_MODEL.includes(error.code);
    if (!next || !isFault || context.signal.aborted || !context.canRestart()) throw error;
    currentRun()?.logger.warn({ err: error }, `The model failed, so the call falls back on ${next.name}.`);
    return callWithFallbacks([next, ...rest], request, context);
  }
}
