import { tlsRefusal } from "./tls-refusal.js";

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

/** A request that failed in a way that may pass: the server is down or busy, or the connection broke. */
export class Outage extends Error {
  constructor(
    message: string,
    /** False when the server surely did not act on the request, so that it is safe to send again. */
    readonly mayHaveArrived: boolean,
    /** How long the server asked to be left alone. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }

  /** The outage that a socket's error stands for. */
  static from(error: unknown): Outage {
    const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
    if (!(first instanceof Error)) return new Outage("the connection failed", true);
    const refusal = tlsRefusal(first);
    if (refusal) return new Outage(refusal, false);
    const unsent =
      ("syscall" in first && first.syscall === "connect") || ("code" in first && NEVER_CONNECTED.test(`${first.code}`));
    return new Outage(first.message, !unsent);
  }
}

/**
 * The wait that a Retry-After header asks for, in milliseconds. It reads seconds ("12", "0.5", or Google's "12s") and
 * an HTTP date. Anything else, and a date in the past, gives undefined.
 */
export function parseRetryAfter(header: unknown): number | undefined {
  const text = String(header).trim();
  const ms = /^\d+(\.\d+)?s?$/.test(text) ? Number.parseFloat(text) * 1000 : Date.parse(text) - Date.now();
  return ms >= 0 ? ms : undefined;
}
