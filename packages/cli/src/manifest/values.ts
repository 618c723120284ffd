// Which of a config's values may stand in a manifest. A variable is filled in only where the result cannot be a secret.
import { httpUrl, invalidInput } from "../invalid-input.js";

const VARIABLE = /\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const SECRET_NAME = /key|token|secret|passw|auth|cookie|credential|signature|_(pass|pwd|pat)$/i;
/** Short words such as `mcp`, `v1` and `api-version`, or a date. Anything else in a path or query could be a key. */
const PLAIN_WORD = /^(?:[a-z]{0,15}|v\d{1,4}(?:alpha|beta)?\d?|\d{1,4}|[a-z]{1,8}\d{1,2}[a-z]?)$/;

/** The variables that `text` uses. */
export const variablesIn = (text: string): string[] => [...text.matchAll(VARIABLE)].flatMap(([, name]) => name ?? []);

/** `text` with its defaults and this shell's variables, unless one is unset or is named like a secret. `.env` is not read. */
export function filledIn(text: string): string | undefined {
  let isWhole = true;
  const filled = text.replace(VARIABLE, (match, name?: string, fallback?: string) => {
    if (!name) return match;
    const value = SECRET_NAME.test(name) ? undefined : process.env[name] || fallback;
    isWhole &&= value !== undefined;
    return value ?? "";
  });
  return isWhole ? filled : undefined;
}

/** Whether `text` is an http address with no password, and with nothing in its path or query that may be a key. */
export function isPlainUrl(text: string): boolean {
  const url = httpUrl(text);
  if (!url || url.hash || /\s/.test(text)) return false;
  const query = [...url.searchParams];
  if (query.some(([name, value]) => value && !/^(?:api-version|version|transport)$/i.test(name))) return false;
  return [url.pathname, ...query.flat()].flatMap((part) => part.split(/[/._-]/)).every((word) => PLAIN_WORD.test(word));
}

/** Whether only the machine that wrote `url` can reach it. */
export function isLocal(url: string): boolean {
  return /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(httpUrl(url)?.hostname ?? "");
}

/** An address for a manifest, and why the cluster cannot use it as it is. */
export interface Address {
  url: string;
  problem?: string;
}

/** The address that `written` gives, or else `written` with its variables left for the pod to fill in. */
export function addressOf(written: string, what: string): Address {
  const filled = filledIn(written);
  if (filled && isPlainUrl(filled)) return { url: filled, problem: isLocal(filled) ? "is on this machine" : undefined };
  const [variable] = variablesIn(written);
  const rest = written.replace(VARIABLE, "").replace(/^(https?:\/\/)(?:[\w-]*:@|:?@)?/, "$1");
  // What is written around the variables must be plain too. They may stand for the scheme, the host or the port.
  const around = `http://host/${rest.replace(/^https?:\/\/[\w.-]*(?::\d*)?(?=[/?]|$)|^:\d+(?=[/?]|$)/, "")}`;
  if (!variable || !isPlainUrl(around)) {
    const fix = "Put it in a variable, as in url: ${SERVER_URL}.";
    throw invalidInput(`${what} is not an http address, or may hold a password or key, which no manifest gets. ${fix}`);
  }
  const url = written.replace(VARIABLE, (match, name?: string) => (name ? `\${${name}}` : match));
  return { url, problem: `uses \${${variable}}, which is not set here or may be secret` };
}
