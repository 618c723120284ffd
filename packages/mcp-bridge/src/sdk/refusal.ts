// What a server says when it refuses.
import { type HttpResponse, isJsonObject, jsonIn, lenient, redactorOf } from "@bradk/core/spi";
import { z } from "zod";

const MAX_BODY_BYTES = 16 * 1024;
const BODY_WAIT_MS = 1000;
const MAX_WORDS_CHARS = 300;

const text = lenient(z.string());
const rpcError = z.object({ message: z.string(), data: z.unknown().optional() });
/** JSON-RPC's error, OAuth's, and those of the common web frameworks. */
const errorBody = z.object({
  error: lenient(z.union([rpcError, z.string()])),
  error_description: text,
  message: text,
  detail: text,
});

/** An HTTP status that refuses the request itself. */
export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    /** The server's own, if it gave any. */
    readonly words = "",
  ) {
    const advice = adviceFor(status, words);
    super(`${answered(status, words)}${advice && `. ${advice}`}`);
  }
}

/** A status, and the server's words for it. */
export const answered = (status: number, words: string): string =>
  `it answered HTTP ${status}${words && `: "${words}"`}`;

function adviceFor(status: number, words: string): string {
  if (status < 400) return "Configure its final address, since that redirect is not followed";
  if (status === 401 || status === 403) return "Check its headers or oauth in the config";
  if (status === 413) return "The request is larger than it takes";
  return words && status !== 404 && status !== 405 ? "" : "Check its url";
}

/** A JSON-RPC error's message, with the revisions of MCP that the server speaks if it lists them. */
export function rpcWords({ message, data }: { message: string; data?: unknown }): string {
  const supported =
    isJsonObject(data) && Array.isArray(data.supported) ? ` (it supports ${data.supported.join(", ")})` : "";
  return message.replace(/^(MCP error -?\d+: )+/, "") + supported;
}

/** The reason in the body of a refusal, on one line and without secrets. A web page gives none. */
export async function wordsOf(response: HttpResponse, url: URL): Promise<string> {
  const body = await startOf(response);
  const json = errorBody.safeParse(jsonIn(body.replace(/^[\s\S]*?^data:/m, ""))).data;
  const { error, error_description, message, detail } = json ?? {};
  const inJson = isJsonObject(error)
    ? rpcWords(error)
    : [error, error_description ?? message ?? detail].filter(Boolean).join(": ");
  let words = json ? inJson : /^\s*[<{[]/.test(body) ? "" : body;
  // A path or a query may hold a key that nothing marks as one.
  for (const piece of [...url.pathname.split("/"), ...url.searchParams.values()]) {
    if (piece.length > 5) words = words.replaceAll(piece, "…");
  }
  const line = redactorOf()
    .text(words)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  // Between words, so that no secret is cut in two before the config's are looked for.
  return line.length > MAX_WORDS_CHARS ? line.slice(0, MAX_WORDS_CHARS).replace(/\S*$/, "…") : line;
}

async function startOf({ body }: HttpResponse): Promise<string> {
  const timer = setTimeout(() => body.destroy(), BODY_WAIT_MS);
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of body) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MAX_BODY_BYTES) break;
    }
    return bytes.toString();
  } catch {
    return "";
  } finally {
    clearTimeout(timer);
  }
}
