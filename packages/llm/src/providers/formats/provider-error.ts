import { statusInBody } from "../../call/failure.js";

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
