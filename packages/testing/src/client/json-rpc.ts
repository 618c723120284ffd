import { EventSourceParserStream } from "eventsource-parser/stream";

/** A JSON-RPC error, or an HTTP response that holds no JSON-RPC result. */
export class RpcError extends Error {
  override readonly name = "RpcError";

  constructor(
    message: string,
    /** The HTTP status. */
    readonly status: number,
    /** The JSON-RPC error code, if the server sent one. */
    readonly code?: number,
    /** The JSON-RPC error's data. */
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** The result in one JSON-RPC response. Its type is taken on trust: checking the server is the test's job. */
export function readResult<Result>(json: string, status: number): Result {
  let body: { result?: Result; error?: { message?: string; code?: number; data?: unknown } } | undefined;
  try {
    body = JSON.parse(json);
  } catch {
    // Reported below, with the text.
  }
  if (body?.error?.message) throw new RpcError(body.error.message, status, body.error.code, body.error.data);
  if (body?.result === undefined) throw new RpcError(`HTTP ${status} with no JSON-RPC result: ${json}`, status);
  return body.result;
}

/** Each result in a response, which is an event stream or plain JSON. Leaving the loop closes the connection. */
export async function* readResults<Result>(response: Response): AsyncGenerator<Result> {
  if (!response.body || !response.headers.get("content-type")?.includes("text/event-stream")) {
    yield readResult<Result>(await response.text(), response.status);
    return;
  }
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { data } of events) yield readResult<Result>(data, response.status);
}
