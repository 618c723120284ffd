import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { BradkError } from "../errors.js";

const RESULT_CLASSES = { wrapModelCall: AIMessage, wrapToolCall: ToolMessage };

type Next<Request, Result> = (request: Request) => Promise<Result>;

/** Wraps `innermost` in the `hook` of each middleware. The first in the list is the outermost. */
export function throughMiddleware<Hook extends keyof typeof RESULT_CLASSES, Request, Result>(
  hook: Hook,
  middleware: readonly NoInfer<Partial<Record<Hook, (request: Request, next: Next<Request, Result>) => unknown>>>[],
  innermost: Next<Request, Result>,
): Next<Request, Result> {
  const isResult = (value: unknown): value is Result => RESULT_CLASSES[hook].isInstance(value);
  return middleware.reduceRight<Next<Request, Result>>(
    (next, layer) => async (request) => {
      const result = await layer[hook]?.(request, (changed = request) => next(changed));
      if (isResult(result)) return result;
      const fix = `Return what next(request) gave, or a new ${RESULT_CLASSES[hook].lc_name()}.`;
      throw new BradkError("invalid_graph", `A middleware's ${hook} returned no message. ${fix}`);
    },
    innermost,
  );
}
