import { BradkError, type ErrorCode } from "@bradk/core";
import { Outage, parseRetryAfter, tlsRefusal } from "@bradk/core/spi";

/** A failed attempt: the error to show, and whether another attempt may do better. */
export interface Failure {
  error: BradkError;
  retry: boolean;
  retryAfterMs?: number;
  /** What to tell the model on the next attempt, when the fault was its own. */
  correction?: string;
}

const KEPT_CHARS = 8000;

/** A provider's error reply. It is logged, but never shown to a caller. */
export class ProviderError extends Error {
  override readonly name = "ProviderError";

  constructor(
    readonly status: number,
    body: string,
    readonly retryAfter?: string,
  ) {
    super(`${status} ${body.slice(0, KEPT_CHARS)}`);
  }

  /** An error that came inside a 200 response. */
  static inBody(error: unknown): ProviderError {
    return new ProviderError(statusInBody(error), JSON.stringify(error));
  }
}

/** The reply was not in the provider's format. */
export function unreadableReply(): Error {
  return new SyntaxError("The response held no message.");
}

/** The stream ended before the reply did, or the server gave up on it. */
export function cutReply(): Error {
  return new Outage("The reply ended before the model had finished it.", true);
}

/** The server said that the model's tool call was malformed. */
export function garbledReply(): Error {
  return new Error("The server reported an error parsing tool call.");
}

/** Nothing has arrived from the model for too long. */
export class ModelTimeout extends Error {}

// The SDKs share no error class, and Google's and Ollama's keep nothing but the text of the cause.
const CONNECTION_FAULT =
  /\b(ECONN\w+|E(HOST|NET)UNREACH|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|UND_ERR_\w+)\b|fetch failed|connection error|terminated|timed out|overloaded|reading from the stream|did not receive done/i;
const UNREADABLE = /^(SyntaxError|TypeError)|pars(e|ing) (stream|JSON)/;
// Servers give these as a 400, as a 500 or in the middle of a stream, so only their words tell them from other faults.
const TOO_LONG = [
  /(exceed|(longer|greater) than|too (long|large) for).{0,40}(context (size|length|window|limit)|model (length|token))/i,
  /context[ _](size|length|window|limit).{0,20}(exceed|overflow)|maximum (context|prompt) length/i,
  /(input|prompt) token(s| count).{0,40}exceed|too many (input )?tokens|reduce the length of the messages/i,
  /(prompt|input|request|conversation) (is )?too long|`inputs` tokens \+|range of input length/i,
];
const GARBLED_CALL = /Failed to parse input at pos|Invalid diff: |error parsing tool call|tool_use_failed/;
const QUOTA = [
  /insufficient[_ ](quota|balance|credits)|credit balance is too low|specified API usage limits/i,
  /spend_limit|billing_(error|hard_limit)|quotaId\W+\w*PerDay/i,
  // Google has the same words for a limit that passes in a minute.
  /^(?!.*(RESOURCE_EXHAUSTED|googleapis|google\.dev)).*exceeded your current quota/is,
];
const FILTERED = /\b(content_filter|content_policy_violation|ResponsibleAIPolicyViolation)\b/;
const CORRECTION =
  "Your last reply could not be read. Write any tool call in exactly the required format, as valid JSON.";

/** What an error inside a 200 response stands for, by its `type` or `code`. Any other is the server's own fault. */
const STATUS_OF_KIND: [RegExp, number][] = [
  [/rate_limit/, 429],
  [/authentication|permission|api_key/, 401],
  [/not_found/, 404],
  [/invalid/, 400],
];

/** The HTTP status of an error that came after its server had answered 200. */
function statusInBody(error: unknown): number {
  const code = Number(field(error, "code"));
  if (code >= 400 && code < 600) return code;
  const kind = `${field(error, "type")} ${field(error, "code")}`;
  return STATUS_OF_KIND.find(([words]) => words.test(kind))?.[1] ?? 500;
}

/** Whether a provider's error says that the request is more than the model takes. */
export function saysTooLong(text: string): boolean {
  return TOO_LONG.some((wording) => wording.test(text));
}

/** Describes what a provider threw, in words that are safe to show: nothing of the original is quoted. */
export function describeFailure(cause: unknown): Failure {
  if (cause instanceof ModelTimeout) return { error: new BradkError("model_timeout", cause.message), retry: true };
  const fail = (message: string, retry: boolean, code: ErrorCode = "model_error") => ({
    error: new BradkError(code, message, { cause }),
    retry,
    retryAfterMs: retryAfterMs(cause),
  });
  const body = field(cause, "error");
  const status =
    field(cause, "status") ??
    field(cause, "status_code") ??
    field(field(cause, "response"), "status") ??
    // Anthropic's SDK keeps the whole event, with the error one level down.
    (body ? statusInBody(field(body, "error") ?? body) : undefined);
  const text = `${cause} ${field(cause, "code")} ${field(field(cause, "cause"), "code")}`;

  // Checked first: these errors quote the model, whose words might match a later pattern.
  if (GARBLED_CALL.test(text)) {
    const fix = "Use a stronger model, or check the server's chat template.";
    const failure = fail(`The model wrote a reply that its server could not parse. ${fix}`, true, "model_output");
    return { ...failure, retryAfterMs: 0, correction: CORRECTION };
  }
  // The message of a rate limit can also say "too many tokens".
  if (field(cause, "name") === "ContextOverflowError" || status === 413 || (status !== 429 && saysTooLong(text))) {
    return { error: tooLong(cause), retry: false };
  }
  if (status === 402 || QUOTA.some((wording) => wording.test(text))) {
    return fail("The model provider says that the account's quota is spent. Check its plan and billing.", false);
  }
  if (FILTERED.test(text)) {
    return fail("The provider's content filter stopped the request. Reword it.", false, "model_filtered");
  }
  if (typeof status === "number" && status >= 400 && status < 600) {
    const retry = status === 408 || status === 409 || status === 429 || status >= 500;
    return fail(`The model provider answered HTTP ${status}. ${advice(status)}`, retry);
  }
  const refusal = tlsRefusal(cause);
  if (refusal) return fail(`The model could not be reached: ${refusal}.`, false);
  if (cause instanceof Outage || CONNECTION_FAULT.test(text)) {
    return fail("The model could not be reached, or its reply was cut short. Check BASE_URL and the server.", true);
  }
  if (UNREADABLE.test(text)) {
    return fail("The model's reply was unreadable. Check that BASE_URL and the provider match.", false, "model_output");
  }
  return fail("The model call failed. The agent's log has the cause.", false);
}

/** The request does not fit the model, even after everything optional has been left out. */
export function tooLong(cause?: unknown): BradkError {
  const problem = "The message, with the instructions and tools, is too long for the model.";
  return new BradkError("context_overflow", `${problem} Shorten it, or use a model with a larger context.`, { cause });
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
  const delay = /"retryDelay": ?"([\d.]+s)"/.exec(String(error))?.[1];
  return parseRetryAfter(field(error, "retryAfter") ?? header ?? delay);
}

function field(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}
