import { invalidGraph } from "../errors.js";

/** A copy of the list. A guard whose hook is misspelt, or that is not an object of hooks, would guard nothing. */
export function checkMiddleware<Layer extends { wrapModelCall?: unknown; wrapToolCall?: unknown }>(
  middleware: readonly Layer[] = [],
): Layer[] {
  const hasHook = (layer: Layer) => typeof (layer?.wrapModelCall ?? layer?.wrapToolCall) === "function";
  if (Array.isArray(middleware) && middleware.every(hasHook)) return [...middleware];
  const form = "middleware: [{ wrapModelCall: (request, next) => next(request) }]";
  throw invalidGraph(`Each middleware needs a wrapModelCall or a wrapToolCall. Write ${form}.`);
}
