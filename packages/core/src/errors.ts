import { isGraphBubbleUp } from "@langchain/langgraph";

/** Why something failed. Codes are stable, and later releases may add more. */
export type ErrorCode =
  | "invalid_config"
  | "invalid_card"
  | "invalid_graph"
  | "invalid_state"
  | "graph_changed"
  | "invalid_input"
  | "missing_package"
  | "listen_failed"
  | "dependency_unreachable"
  | "model_config"
  | "model_error"
  | "model_timeout"
  | "model_output"
  | "model_truncated"
  | "model_filtered"
  | "model_refused"
  | "model_incomplete"
  | "context_overflow"
  | "tool_error"
  | "remote_error"
  | "agent_error"
  | "no_result"
  | "step_limit"
  | "budget_exceeded"
  | "depth_exceeded"
  | "question_expired"
  | "conversation_waiting"
  | "canceled"
  | "not_found"
  | "not_waiting"
  | "not_cancelable"
  | "not_retryable"
  | "unsupported"
  | "duplicate_message"
  | "unauthorized"
  | "not_allowed"
  | "rate_limited"
  | "overloaded"
  | "store_unavailable"
  | "store_incompatible"
  | "store_locked"
  | "lease_lost"
  | "too_many_attempts"
  | "internal"
  | (string & {});

const BRAND = Symbol.for("bradk.error");

/**
 * An error whose message is safe to show to a caller. Throw one from a node to fail the task in your own words; the
 * text of any other error stays in the log.
 *
 * @example throw new BradkError("no_such_cell", `There is no cell named ${name}.`);
 */
export class BradkError extends Error {
  override readonly name = "BradkError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Like `instanceof`, but also true for errors made by another copy of this package. */
  static is(error: unknown, code?: ErrorCode): error is BradkError {
    if (!(error instanceof Error && BRAND in error)) return false;
    return code === undefined || ("code" in error && error.code === code);
  }
}

/** The error for a caller that is past one of its limits. */
export class RateLimited extends BradkError {
  constructor(
    problem: string,
    readonly retryAfterSeconds: number,
  ) {
    super("rate_limited", `${problem} Try again in ${retryAfterSeconds} s.`);
  }
}

const RUN_ENDERS: readonly ErrorCode[] = [
  "canceled",
  "budget_exceeded",
  "depth_exceeded",
  "lease_lost",
  "graph_changed",
];

/**
 * Whether `error` is no fault, but pauses or ends the whole run: a question, a cancel or a spent budget, for example.
 * Code that catches errors should throw these on untouched.
 *
 * @example
 * try {
 *   return await reboot.invoke({ cell });
 * } catch (error) {
 *   if (isControlFlow(error)) throw error;
 *   return "The reboot failed.";
 * }
 */
export function isControlFlow(error: unknown): boolean {
  const inner = unwrapped(error);
  return isPause(error) || (BradkError.is(inner) && RUN_ENDERS.includes(inner.code));
}

/** An error without the wrappers that LangChain adds, one for each middleware that it passes through. */
export function unwrapped(error: unknown): unknown {
  const isWrapper = error instanceof Error && "~brand" in error && error["~brand"] === "MiddlewareError";
  return isWrapper && error.cause ? unwrapped(error.cause) : error;
}

/** Whether `error` is one that LangGraph throws to leave a node early, as a question does. */
export function isPause(error: unknown): boolean {
  return error instanceof Error && isGraphBubbleUp(error);
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The error for a mistake in config.yaml or the environment. */
export const invalidConfig = (message: string) => new BradkError("invalid_config", message);

/** The error for a mistake in a graph or its state. */
export const invalidGraph = (message: string) => new BradkError("invalid_graph", message);

/** The error for an open task that the deployed code cannot continue. The task stays as it is. */
export function graphChanged(problem: string, fix: string): BradkError {
  return new BradkError("graph_changed", `The agent has changed under this task: ${problem}. Roll it back, or ${fix}.`);
}
