import { BradkError, type Settings } from "@bradk/core";
import { largeIntegersIn, tooLargeText } from "@bradk/core/runtime";
import { parseExact } from "@bradk/core/spi";
import type { FastifyInstance } from "fastify";

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\[]{}');
const decoder = new TextDecoder("utf-8", { fatal: true });

/** Looks before parsing, because everything that later walks the value recurses. */
function isNestedDeeper(bytes: Buffer, max: number): boolean {
  let depth = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE)
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) at += bytes[at] === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
    else if ((byte === OPEN_LIST || byte === OPEN_MAP) && ++depth > max) return true;
  }
  return false;
}

/** A request's id and its metadata are often a library's doing, so their large integers are kept, as strings. */
function isIncidental(path: (string | number)[]): boolean {
  const place = path.find((key) => key === "data" || key === "metadata" || key === "_meta");
  return place ? place !== "data" : path.join() === "id";
}

function parseBody(body: Buffer, maxNesting: number): unknown {
  if (body.length === 0) return undefined;
  if (isNestedDeeper(body, maxNesting)) {
    const problem = `The body is nested more than ${maxNesting} levels deep (limits.max-nesting).`;
    throw new BradkError("invalid_request", problem);
  }
  let text: string;
  let value: unknown;
  try {
    text = decoder.decode(body);
    value = parseExact(text);
  } catch {
    throw new BradkError("invalid_json", "The body is not valid JSON in UTF-8.");
  }
  for (const found of largeIntegersIn(text)) {
    if (!isIncidental(found.path)) throw new BradkError("invalid_input", tooLargeText(found));
  }
  return value;
}

/**
 * Makes the routes of `app` take JSON and nothing else. Fastify's default takes `text/plain` too, which a page on any
 * site may send without asking.
 */
export function acceptOnlyJson(app: FastifyInstance, { maxBodyBytes, maxNesting }: Settings["limits"]): void {
  app.removeAllContentTypeParsers();
  const types = ["application/json", "application/a2a+json"];
  const options = { parseAs: "buffer", bodyLimit: maxBodyBytes } as const;
  app.addContentTypeParser(types, options, async (_request: unknown, body: Buffer) => parseBody(body, maxNesting));
}

/** Fastify's own complaints about a request, as ours. */
export function translateBodyError(error: unknown, { maxBodyBytes }: Settings["limits"]): unknown {
  if (BradkError.is(error)) return error;
  if (!(error instanceof Error && "statusCode" in error) || Number(error.statusCode) >= 500) return error;
  if (error.statusCode === 413)
    return new BradkError("too_large", `The body is larger than ${maxBodyBytes} bytes (limits.max-body-bytes).`);
  if (error.statusCode === 415) return new BradkError("not_json", "Send the body with Content-Type: application/json.");
  return new BradkError("invalid_request", "The request could not be read.");
}
