import { BradkError } from "@bradk/core";

/** A failed attempt: the error to show, and whether another attempt may do better. */
export interface Failure {
  error: BradkError;
  retry: boolean;
  retryAfterMs?: number;
  /** What to tell the model on the next attempt, when the fault was its own. */
  correction?: string;
}

/** The reply was not in the provider's format. */
export function unreadableReply(): Error {
  return new SyntaxError("The response held no message.");
}

/** The stream ended before the reply did, or the server gave up on it. */
export function cutReply(): Error {
  return Object.assign(new Error("The reply ended before the model had finished it."), { code: "ECONNRESET" });
}

/** The server said that the model's tool call was malformed. */
export function garbledReply(): Error {
  return new Error("The server reported an error parsing tool call.");
}

/** The provider withheld the reply, or its end. Another attempt would meet the same filter. */
export function filteredReply(): BradkError {
  return new BradkError("model_output", "The provider's content filter stopped the reply. Reword the request.");
}

/** The model was silent for too long. */
export function timedOut(timeoutMs: number): Failure {
  const message = `The model was silent for ${timeoutMs / 1000} s. Try again, or raise the model's time-out.`;
  return { error: new BradkError("model_timeout", message), retry: true };
}

/** The model was still writing after `limitMs`. Another attempt would only take as long. */
export function endlessReply(limitMs: number): BradkError {
  const cause = `The model was still writing after ${limitMs / 1000} s, and may be repeating itself.`;
  return new BradkError("model_timeout", `${cause} Limit its output on the server, or raise the model's time-out.`);
}

// The SDKs share no error class, and Google's and Ollama's keep nothing but the text of the cause.
const CONNECTION_FAULT =
  /\b(ECONN\w+|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|UND_ERR_\w+)\b|fetch failed|connection error|terminated|timed out|overloaded|reading from the stream|did not receive done/i;
const UNREADABLE = /^(SyntaxError|TypeError)|pars(e|ing) (stream|JSON)/;
// Servers give these as a 400, as a 500 or in the middle of a stream, so only their words tell them from other faults.
const TOO_LONG =
  /exceeds? the (available )?context (size|length|window)|context size has been exceeded|maximum context length|input token count.*exceeds/i;
const GARBLED_CALL = /Failed to parse input at pos|Invalid diff: |error parsing tool call/;
const CORRECTION =
  "Your last reply could not be read. Write any tool call in exactly the required format, as valid JSON.";

/** Describes what a provider threw, in words that are safe to show: nothing of the original is quoted. */
export function describeFailure(cause: unknown): Failure {
  const fail = (message: string, retry: boolean, code: "model_error" | "model_output" = "model_error") => ({
    error: new BradkError(code, message, { cause }),
    retry,
    retryAfterMs: retryAfterMs(cause),
  });
  const status =
    field(cause, "status") ??
    field(cause, "status_code") ??
    field(field(cause, "response"), "status") ??
    // A server that has already answered 200 gives the status in its error's body.
    field(field(cause, "error"), "code");

  // First, because these errors quote the model, which may have written anything.
  if (GARBLED_CALL.test(String(cause))) {
    const fix = "Use a stronger model, or check the server's chat template.";
    const failure = fail(`The model wrote a reply that its server could not parse. ${fix}`, true, "model_output");
    return { ...failure, retryAfterMs: 0, correction: CORRECTION };
  }
  if (field(cause, "name") === "ContextOverflowError" || TOO_LONG.test(String(cause))) {
    const fix = "Shorten it, start a new one, or give a local model a larger context.";
    return fail(`The conversation is too long for the model. ${fix}`, false);
  }
  if (field(cause, "code") === "insufficient_quota") {
    return fail("The model provider says that the account's quota is spent. Check its plan and billing.", false);
  }
  if (typeof status === "number" && status >= 400 && status < 600) {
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
