import { BradkError } from "@bradk/core";

/** A failed attempt: the error to show, and whether another attempt may do better. */
export interface Failure {
  error: BradkError;
  retry: boolean;
  retryAfterMs?: number;
}

/** The reply was not in the provider's format. */
export function unreadableReply(): Error {
  return new SyntaxError("The response held no message.");
}

/** The stream ended before the reply did. */
export function cutReply(): Error {
  return Object.assign(new Error("The stream ended with no finish reason."), { code: "ECONNRESET" });
}

/** The model was silent for too long. */
export function timedOut(timeoutMs: number): Failure {
  const message = `The model was silent for ${timeoutMs / 1000} s. Try again, or raise the model's time-out.`;
  return { error: new BradkError("model_timeout", message), retry: true };
}

// The SDKs share no error class, and Google's and Ollama's keep nothing but the text of the cause.
const CONNECTION_FAULT =
  /\b(ECONN\w+|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|UND_ERR_\w+)\b|fetch failed|connection error|terminated|timed out|overloaded|reading from the stream|did not receive done/i;
const UNREADABLE = /^(SyntaxError|TypeError)|pars(e|ing) (stream|JSON)/;

/** Describes what a provider threw, in words that are safe to show: nothing of the original is quoted. */
export function describeFailure(cause: unknown): Failure {
  const fail = (message: string, retry: boolean, code: "model_error" | "model_output" = "model_error") => ({
    error: new BradkError(code, message, { cause }),
    retry,
    retryAfterMs: retryAfterMs(cause),
  });
  const status = field(cause, "status") ?? field(cause, "status_code") ?? field(field(cause, "response"), "status");

  if (field(cause, "name") === "ContextOverflowError") {
    return fail("The conversation is too long for the model. Shorten it, or start a new one.", false);
  }
  if (field(cause, "code") === "insufficient_quota") {
    return fail("The model provider says that the account's quota is spent. Check its plan and billing.", false);
  }
  if (typeof status === "number" && status >= 400) {
    const retry = status === 408 || status === 409 || status === 429 || status >= 500;
    return fail(`The model provider answered HTTP ${status}. ${advice(status)}`, retry);
  }
  const inner = field(cause, "cause");
  const text = `${cause} ${field(cause, "code")} ${field(inner, "code")}`;
  if (CONNECTION_FAULT.test(text)) {
    return fail("The model could not be reached, or its reply was cut short. Check BASE_URL and the server.", true);
  }
  if (UNREADABLE.test(text)) {
    return fail("The model's reply was unreadable. Check that BASE_URL and the provider match.", false, "model_output");
  }
  return fail("The model call failed. The agent's log has the cause.", false);
}

function advice(status: number): string {
  if (status === 401 || status === 403) return "Check the API key and its permissions.";
  if (status === 404) return "Check the model's name and BASE_URL.";
  if (status === 429) return "Its rate limit was reached: try again later.";
  return status >= 500 ? "Try again later." : "It refused the request: the agent's log has the reason.";
}

function retryAfterMs(error: unknown): number | undefined {
  const headers = field(error, "headers");
  const header = headers instanceof Headers ? headers.get("retry-after") : field(headers, "retry-after");
  // Google says it in the body, as in "12s".
  const details = field(error, "errorDetails");
  const delay = Array.isArray(details) ? details.map((item) => field(item, "retryDelay")).find(Boolean) : undefined;
  const text = String(header ?? delay ?? "").trim();
  const ms = /^\d+(\.\d+)?s?$/.test(text) ? Number.parseFloat(text) * 1000 : Date.parse(text) - Date.now();
  return ms >= 0 ? ms : undefined;
}

function field(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}
