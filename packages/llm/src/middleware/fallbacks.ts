import { BradkError, currentRun, type ErrorCode } from "@bradk/core";
import type { CallScope } from "../call/model-caller.js";
import type { Send } from "./chain.js";
import type { Middleware } from "./middleware.js";

/** Faults of one model or its provider. A refusal or a filter is a verdict, which another model is not asked to undo. */
const WORTH_ANOTHER_MODEL: readonly ErrorCode[] = [
  "model_error",
  "model_timeout",
  "model_output",
  "model_incomplete",
  "context_overflow",
  "unsupported",
];

/** Tries each of the other models in turn when the one before it fails. The last failure is thrown. */
export function fallbacks(others: readonly { name: string; send: Send }[], scope: CallScope): Middleware {
  return {
    wrapModelCall: (request, next) =>
      others.reduce(
        (earlier, { name, send }) =>
          earlier.catch((error: unknown) => {
            const isFault = BradkError.is(error) && WORTH_ANOTHER_MODEL.includes(error.code);
            if (!isFault || scope.signal.aborted || !scope.canRestart()) throw error;
            currentRun()?.logger.warn({ err: error }, `The model failed, so the call falls back on ${name}.`);
            return send(request);
          }),
        next(request),
      ),
  };
}
