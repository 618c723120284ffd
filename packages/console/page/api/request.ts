import { batch, signal } from "@preact/signals";
import { fieldsOf } from "../format.js";

/** The agent's address, under whatever prefix: this script is at `bradk/console/NAME` there. */
const ROOT = new URL("../../", import.meta.url);
/** Several agents may share an origin, and each has its own tokens. */
const TOKEN_KEY = `bradk-token ${ROOT.pathname}`;
const TIMEOUT_MS = 30_000;

/** Empty where a proxy or a hook authenticates, or nothing does. */
export const token = signal(sessionStorage.getItem(TOKEN_KEY) ?? "");
/** How the latest request fared. */
export const contact = signal<"unknown" | "ok" | "refused" | "busy" | "lost">("unknown");
/** Goes up when what the page has read may be out of date. */
export const generation = signal(0);

export function readAgain(): void {
  generation.value = generation.peek() + 1;
}

export function setToken(value: string): void {
  sessionStorage.setItem(TOKEN_KEY, value);
  batch(() => {
    token.value = value;
    contact.value = "unknown";
    readAgain();
  });
}

/** A request that did not succeed. `status` is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** GETs `path` from the agent, or POSTs `body` to it. */
export async function request<Result>(path: string, body?: object): Promise<Result> {
  const sent = token.peek();
  const headers = new Headers(sent ? { authorization: `Bearer ${sent}` } : {});
  if (body) headers.set("content-type", "application/json");
  const response = await fetch(new URL(path, ROOT), {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  const result = await response?.json().catch(() => undefined);
  const status = response?.status ?? 0;
  // The card is public, so it says nothing about the token.
  if (sent === token.peek() && !path.startsWith(".well-known/") && contact.peek() !== "refused") {
    contact.value = status === 401 ? "refused" : status === 0 ? "lost" : status > 500 ? "busy" : "ok";
  }
  if (response?.ok && result !== undefined) return result;
  const { message } = fieldsOf(fieldsOf(result).error);
  const fallback = status ? `The agent's address answered HTTP ${status}.` : "The agent did not answer.";
  throw new RequestError(status, typeof message === "string" ? message : fallback);
}

/** Forgets that the agent refused a credential, for when something else has shown that it no longer does. */
export function reconnect(): void {
  setToken(token.peek());
}
