import type { ModelRequest } from "../model/script.js";
import type { Answer } from "../model/script-player.js";

/** One provider's HTTP format. */
export interface WireFormat {
  /** The paths it serves. */
  path: RegExp;
  streamType: string;
  /** Reads a request's JSON. Anything it throws is a 400. */
  read(json: string, path: string): Exchange;
  errorBody(status: number, message: string, retryAfter?: string): unknown;
}

/** A request, and how to write the answer to it. */
export interface Exchange {
  request: Omit<ModelRequest, "headers" | "signal">;
  whole(answer: Answer): unknown;
  /** A stream is `open`, then `token` for each token, then `close`. */
  open?(answer: Answer): string;
  token(text: string): string;
  close(answer: Answer): string;
}

/** A server-sent event. */
export function sse(data: unknown, event?: string): string {
  return `${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/** Content that is a string or a list of blocks. */
export type Content = string | { text?: string }[] | null | undefined;

/** The text of some content. */
export function textOf(content: Content): string {
  return typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("");
}

/** Tool arguments in two pieces, since providers stream them in fragments. */
export function halves(json: string): string[] {
  const middle = Math.ceil(json.length / 2);
  return [json.slice(0, middle), json.slice(middle)];
}
