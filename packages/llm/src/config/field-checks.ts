import { validateHeaderName, validateHeaderValue } from "node:http";
import { BradkError } from "@bradk/core";
import { LONGEST_TIMER_MS, messageOf, secureContextOf, type TlsFiles } from "@bradk/core/spi";
import { type CallLimits, KEY_VARIABLES, type ModelProvider } from "./config-fields.js";

const PLACEHOLDER = /^<.*>$|^\$\{.*\}$|\byour[-_ ].*key|^change[-_]?me$|^(sk-)?x{3,}$|(\.\.\.|…)$/i;

/** Throws a `model_config` error. */
export function fail(message: string): never {
  throw new BradkError("model_config", message);
}

/** The address with no slash at its end. The errors never quote it, since it may hold a secret. */
export function checkBaseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const name = "BASE_URL (model.base_url in config.yaml)";
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    fail(`${name} is not an http or https address. Write it in full, as in http://localhost:8080/v1.`);
  }
  if (url.username || url.password || url.search || url.hash) {
    fail(`${name} holds credentials, a query or a fragment. Remove them, and give any key in the provider's variable.`);
  }
  return url.href.replace(/\/+$/, "");
}

/** Refuses a key that is missing, or cannot be a real one. */
export function checkKey(key: string | undefined, provider: ModelProvider, optional: boolean): void {
  const name = KEY_VARIABLES[provider].join(" or ");
  if (key === undefined) {
    const other = provider === "azure" ? "give an Authorization header" : "set BASE_URL to a server that needs none";
    if (!optional) fail(`The ${provider} provider needs a key. Set ${name}, or ${other}.`);
  } else if (PLACEHOLDER.test(key)) {
    fail(`${name} is still a placeholder. Set it to a real key${optional ? ", or remove it if none is needed" : ""}.`);
  } else if (/[^\x20-\x7e]/.test(key)) {
    fail(`${name} holds a line break or another character that no key has. Copy the key again.`);
  }
}

/** Refuses a header that HTTP cannot carry. */
export function checkHeaders(headers: Readonly<Record<string, string>> = {}): Record<string, string> {
  for (const [name, value] of Object.entries(headers)) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      fail(
        `The model's header ${JSON.stringify(name)} has a character that a header cannot hold, such as a line break.`,
      );
    }
  }
  return { ...headers };
}

/** Refuses files that no connection could be made with. */
export function checkTls(tls: TlsFiles | undefined): TlsFiles | undefined {
  try {
    if (tls) secureContextOf(tls, "the model");
    return tls;
  } catch (error) {
    return fail(messageOf(error));
  }
}

/** Refuses an API that the provider does not have. */
export function checkApi<Api extends string>(api: Api | undefined, provider: ModelProvider): Api | undefined {
  if (api === undefined) return undefined;
  if (api !== "responses" && api !== "chat-completions")
    fail(`The model's api is "${api}". Use responses or chat-completions.`);
  if (provider === "anthropic" || provider === "google" || provider === "ollama") {
    fail(`The ${provider} provider has one API only. Remove model.api, or use openai with a compatible BASE_URL.`);
  }
  return api;
}

/** Refuses what is not a number of tokens. */
export function checkCount(name: string, tokens: number | undefined): number | undefined {
  if (tokens === undefined || (Number.isInteger(tokens) && tokens > 0)) return tokens;
  return fail(`The model's ${name} is ${tokens}. Give a whole number above 0.`);
}

/** Checks the limits and fills in their defaults. */
export function resolveLimits({ timeoutMs = 120_000, maxRetries = 2 }: CallLimits): Required<CallLimits> {
  if (!(timeoutMs > 0)) fail(`The model's time-out is ${timeoutMs} ms. Give a number above 0.`);
  if (!Number.isInteger(maxRetries) || maxRetries < 0) {
    fail(`The model's maxRetries is ${maxRetries}. Give a whole number, 0 or more.`);
  }
  return { timeoutMs: Math.min(timeoutMs, LONGEST_TIMER_MS), maxRetries };
}
