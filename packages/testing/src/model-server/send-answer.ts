import type { ServerResponse } from "node:http";
import { ProviderError } from "../model/provider-rules.js";
import { type Answer, pacedPings, pacedTokens } from "../model/script-player.js";
import type { Incoming, WireFormat } from "./wire-format.js";

const JSON_TYPE = { "content-type": "application/json" };

/** Sends an answer at its scripted pace. `onWhole` is called just before the end of one that is not cut short. */
export async function sendAnswer(
  response: ServerResponse,
  format: WireFormat,
  incoming: Incoming<unknown>,
  answer: Answer,
  onWhole: () => void,
): Promise<unknown> {
  const { stream, signal } = incoming.request;
  const writer = format.write(incoming, answer);
  response.writeHead(200, stream ? { "content-type": format.streamType } : JSON_TYPE);
  if (answer.raw !== undefined) return response.end(answer.raw);
  if (stream) {
    response.write(writer.open());
    if (answer.pingMs) for await (const _ of pacedPings(answer, signal)) response.write(writer.ping());
    const thought = writer.think();
    if (thought) response.write(thought);
    for await (const token of pacedTokens(answer, signal)) response.write(writer.token(token));
    if (answer.failure) return response.end(writer.fail(answer.failure));
  }
  const rest = stream ? writer.close() : JSON.stringify(writer.whole());
  // A cut reply still ends as valid HTTP, as it does behind a proxy: the case that clients are likeliest to miss.
  if (answer.cutAfterTokens !== undefined) return response.end(stream ? "" : rest.slice(0, rest.length / 2));
  onWhole();
  return response.end(rest);
}

/** An unreadable request and a script that throws are both 400, which no client retries. */
export function toProviderError(error: unknown): ProviderError {
  return error instanceof ProviderError ? error : new ProviderError(400, String(error));
}

/** Sends an error in the format's words, or drops the connection if it is too late for that. */
export function sendError(response: ServerResponse, format: WireFormat, error: ProviderError): void {
  if (response.headersSent) response.destroy();
  else
    response.writeHead(error.status, { ...JSON_TYPE, ...error.headers }).end(JSON.stringify(format.errorBody(error)));
}
