// MCP's three ways to ask the user: a form, a URL, and an error that holds URLs.
import type { Elicitation } from "@bradk/core/spi";
import { z } from "zod";

/** What a server's `elicitation/create` is answered with. */
export type ElicitResult = { action: "accept" | "decline"; content?: Record<string, unknown> };

const URL_REQUIRED = -32042;

/** Only a web address, and in its normal form, which has no spaces and shows a look-alike host for what it is. */
const webUrl = z.url({ protocol: /^https?$/ }).transform((url) => new URL(url).href);
const byUrl = z.object({ message: z.string(), url: webUrl });
const request = z.union([
  byUrl.extend({ mode: z.literal("url") }),
  z.object({ mode: z.literal("form").nullish(), message: z.string(), requestedSchema: z.looseObject({}) }),
]);
const urlsRequired = z.object({
  cause: z.object({ code: z.literal(URL_REQUIRED), data: z.object({ elicitations: z.array(byUrl).min(1) }) }),
});

/** The question in the params of `elicitation/create`. What it throws, the server is told. */
export function elicitationOf(params: unknown): Elicitation {
  const { data } = request.safeParse(params);
  if (!data) throw new Error("An elicitation needs a message, and a requestedSchema or an http or https url.");
  const { message } = data;
  return data.mode === "url" ? { message, urls: [data.url] } : { message, schema: data.requestedSchema };
}

/** The question in a call's error, if it says that the user has to open some URLs first. */
export function elicitationIn(error: unknown): Elicitation | undefined {
  const all = urlsRequired.safeParse(error).data?.cause.data.elicitations;
  return (
    all && { message: all.map(({ message }) => message).join("\n"), urls: all.map(({ url }) => url), isError: true }
  );
}
