import type { ServerResponse } from "node:http";
import { type Answer, pacedPings, pacedTokens } from "../model/script-player.js";
import { JSON_TYPE } from "../wire/http.js";
import type { ReceivedRequest } from "./formats/rules.js";
import type { WireFormat } from "./formats/wire-format.js";

/** Sends an answer at its scripted pace. `onWhole` is called just before the end of one that is not cut short. */
export async function sendAnswer(
  response: ServerResponse,
  format: WireFormat,
  incoming: ReceivedRequest<unknown>,
  answer: Answer,
  onWhole: () => void,
): Promise<unknown> {
  const { stream, signal } = incoming.request;
  const writer = format.write(incoming, answer);
  response.writeHead(200, stream ? { "content-type": format.streamType ?? "text/event-stream" } : JSON_TYPE);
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
