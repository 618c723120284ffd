import { A2A_ERROR_CODE } from "@a2a-js/sdk/errors";
import { BradkError, type Logger } from "@bradk/core";
import { RateLimited } from "@bradk/core/runtime";
import type { FastifyReply } from "fastify";

/** Why a request is not served, in the terms of each binding. */
export interface Refusal {
  message: string;
  /** bradk's own code. */
  code: string;
  rpcCode: number;
  /** The `reason` of A2A's ErrorInfo. */
  reason: string;
  /** The HTTP status where that carries the error, as in HTTP+JSON. */
  status: number;
  retryAfterSeconds?: number;
}

/** JSON-RPC's code for errors that a server defines. */
const SERVER_ERROR = -32000;

const BY_CODE: Record<string, [rpcCode: number, status: number, reason?: string]> = {
  invalid_json: [A2A_ERROR_CODE.PARSE_ERROR, 400],
  invalid_request: [A2A_ERROR_CODE.INVALID_REQUEST, 400],
  unknown_method: [A2A_ERROR_CODE.METHOD_NOT_FOUND, 404],
  invalid_input: [A2A_ERROR_CODE.INVALID_PARAMS, 400, "INVALID_PARAMS"],
  duplicate_message: [A2A_ERROR_CODE.INVALID_PARAMS, 400, "INVALID_PARAMS"],
  not_found: [A2A_ERROR_CODE.TASK_NOT_FOUND, 404, "TASK_NOT_FOUND"],
  not_cancelable: [A2A_ERROR_CODE.TASK_NOT_CANCELABLE, 400, "TASK_NOT_CANCELABLE"],
  not_waiting: [A2A_ERROR_CODE.UNSUPPORTED_OPERATION, 400, "UNSUPPORTED_OPERATION"],
  not_retryable: [A2A_ERROR_CODE.UNSUPPORTED_OPERATION, 400, "UNSUPPORTED_OPERATION"],
  unsupported: [A2A_ERROR_CODE.UNSUPPORTED_OPERATION, 400, "UNSUPPORTED_OPERATION"],
  unsupported_part: [A2A_ERROR_CODE.CONTENT_TYPE_NOT_SUPPORTED, 400, "CONTENT_TYPE_NOT_SUPPORTED"],
  unsupported_version: [A2A_ERROR_CODE.VERSION_NOT_SUPPORTED, 400, "VERSION_NOT_SUPPORTED"],
  extension_required: [A2A_ERROR_CODE.EXTENSION_SUPPORT_REQUIRED, 400, "EXTENSION_SUPPORT_REQUIRED"],
  push_notification_not_supported: [A2A_ERROR_CODE.PUSH_NOTIFICATION_NOT_SUPPORTED, 400],
  extended_agent_card_not_configured: [A2A_ERROR_CODE.EXTENDED_CARD_NOT_CONFIGURED, 400],
  unauthorized: [SERVER_ERROR, 401],
  forbidden: [SERVER_ERROR, 403],
  not_allowed: [SERVER_ERROR, 403],
  too_large: [A2A_ERROR_CODE.INVALID_REQUEST, 413],
  not_json: [A2A_ERROR_CODE.CONTENT_TYPE_NOT_SUPPORTED, 415, "CONTENT_TYPE_NOT_SUPPORTED"],
  rate_limited: [SERVER_ERROR, 429],
  overloaded: [SERVER_ERROR, 503],
  store_unavailable: [SERVER_ERROR, 503],
  auth_unavailable: [SERVER_ERROR, 503],
};

/** What the caller is told of `error`. The text of one that we did not mean to throw goes only to the log. */
export function refusalOf(error: unknown, logger: Logger): Refusal {
  const known = BradkError.is(error) && Object.hasOwn(BY_CODE, error.code) ? BY_CODE[error.code] : undefined;
  if (known && BradkError.is(error)) {
    const [rpcCode, status, reason = error.code.toUpperCase()] = known;
    const retryAfterSeconds = error instanceof RateLimited ? error.retryAfterSeconds : status === 503 ? 1 : undefined;
    return { message: error.message, code: error.code, rpcCode, status, reason, retryAfterSeconds };
  }
  logger.error({ err: error }, "A request failed.");
  const message = "The agent hit an internal error. Its log has the details.";
  return { message, code: "internal", rpcCode: A2A_ERROR_CODE.INTERNAL_ERROR, status: 500, reason: "INTERNAL" };
}

/** A refusal as A2A's list of error details. */
export function detailsOf({ reason, code, retryAfterSeconds }: Refusal): object[] {
  const metadata = { code, ...(retryAfterSeconds && { retryAfterSeconds: String(retryAfterSeconds) }) };
  return [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason, domain: "a2a-protocol.org", metadata }];
}

/** A refusal as a JSON-RPC response. */
export function rpcError(refusal: Refusal, id: unknown = null) {
  return { jsonrpc: "2.0", id, error: { code: refusal.rpcCode, message: refusal.message, data: detailsOf(refusal) } };
}

/** Sets the status and headers that go with a refusal. */
export function refuse(reply: FastifyReply, refusal: Refusal, status = refusal.status): FastifyReply {
  if (refusal.retryAfterSeconds) reply.header("retry-after", refusal.retryAfterSeconds);
  if (status === 401) reply.header("www-authenticate", "Bearer");
  return reply.code(status);
}
