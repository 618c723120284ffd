import { BradkError } from "@bradk/core";

/** The error for a mistake in a command's arguments or files. */
export const invalidInput = (message: string): BradkError => new BradkError("invalid_input", message);

/** `text` as a URL, if it is an http or https address with no password, which errors and reports would quote. */
export function httpUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

/** Checks `--url`. */
export function checkUrlOption(url: string): void {
  if (httpUrl(url)) return;
  const example = "such as http://localhost:9900";
  throw invalidInput(`--url takes an http or https address with no password, ${example}. Put credentials in --header.`);
}
