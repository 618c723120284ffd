import { BradkError } from "@bradk/core";

/** Checks `--url`. `fetch` refuses an address with a password, and quotes it in the error. */
export function checkUrlOption(url: string): void {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password) return;
  throw new BradkError(
    "invalid_input",
    "--url takes an http or https address with no password, such as http://localhost:9900. Put credentials in --header.",
  );
}
