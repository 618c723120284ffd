import { escape as percentEncode } from "node:querystring";
import { isControlFlow } from "../errors.js";
import { escapeRegExp } from "../escape-regexp.js";
import type { Logger } from "../logger.js";

const HIDDEN = "[redacted]";
/** Not where a plain word follows, as in "Basic authentication failed". */
const CREDENTIAL = /\b(Bearer|Basic) (?![A-Za-z][a-z]*\.?(?![\w.~+/=-]))[\w.~+/=-]{8,}/g;
const URL_PASSWORD = /(:\/\/[^\s:/@"]*:)[^\s/@"]+@/g;
/** A secret shorter than this may be part of an ordinary word, so it is hidden only where it stands alone. */
const SHORT = 8;

const isPlain = (value: object) => [Object.prototype, null].includes(Object.getPrototypeOf(value));

/** Finds each secret as it is, in JSON and in a URL. */
function patternOf(secrets: readonly string[]): RegExp | undefined {
  const forms = secrets.flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    percentEncode(Buffer.from(secret).toString()), // which replaces a lone surrogate, on which encoding throws
  ]);
  // The longest first, since one secret may hold another.
  const choices = [...new Set(forms)]
    .sort((a, b) => b.length - a.length)
    .map((form) => (form.length < SHORT ? `(?<!\\w)${escapeRegExp(form)}(?!\\w)` : escapeRegExp(form)));
  return choices.length > 0 ? new RegExp(choices.join("|"), "g") : undefined;
}

const issued = new Set<{ secret: string }>();
let issuedPattern: RegExp | undefined;

/** Makes every redactor of this process remove a secret that no config holds, such as an access token. Returns the undo. */
export function hideIssuedSecret(secret: string): () => void {
  const entry = { secret };
  const update = () => {
    issuedPattern = patternOf([...issued].map(({ secret }) => secret));
  };
  issued.add(entry);
  update();
  return () => void (issued.delete(entry) && update());
}

/** Removes the secrets that it is given, those that were issued, and any bearer token or password in a URL. */
export class Redactor {
  readonly #secrets: readonly string[];
  readonly #pattern: RegExp | undefined;

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
    this.#pattern = patternOf(secrets);
  }

  /** One that removes `more` too. */
  and(more: Redactor | readonly string[]): Redactor {
    const list = more instanceof Redactor ? more.#secrets : more;
    // A redactor of another copy of this package, whose secrets cannot be read from here.
    if (!Array.isArray(list)) return Object(list).and(this.#secrets);
    const unknown = list.filter((secret) => !this.#secrets.includes(secret));
    return unknown.length > 0 ? new Redactor([...this.#secrets, ...unknown]) : this;
  }

  text(text: string): string {
    const rest = issuedPattern ? text.replace(issuedPattern, HIDDEN) : text;
    const clean = this.#pattern ? rest.replace(this.#pattern, HIDDEN) : rest;
    return clean.replace(CREDENTIAL, `$1 ${HIDDEN}`).replace(URL_PASSWORD, `$1${HIDDEN}@`);
  }

  /** Text, lists, plain objects and errors, at any depth. What holds a secret is copied, and the rest is shared. */
  value<T>(value: T): T {
    return this.#clean(value, new Map()) as T; // only text changes, and into text
  }

  /** Cleans what was thrown in place, so that it is clean for whoever catches it. Returns what to throw on. */
  error(error: unknown): unknown {
    if (typeof error !== "object" || error === null) return this.value(error);
    if (isControlFlow(error)) return error;
    const changes = this.#changes(error, new Map([[error, error]]));
    if (changes.length > 0 && Object.isFrozen(error)) return this.value(error);
    for (const [key, value] of changes) Reflect.defineProperty(error, key, { value });
    return error;
  }

  #clean(value: unknown, seen: Map<object, unknown>): unknown {
    if (typeof value === "string") return this.text(value);
    if (typeof value !== "object" || value === null) return value;
    if (!(value instanceof Error || Array.isArray(value) || isPlain(value))) return value;
    if (seen.has(value)) return seen.get(value);
    seen.set(value, value);
    const changes = this.#changes(value, seen);
    if (changes.length === 0) return value;
    const fields: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(value);
    for (const [key, clean] of changes)
      fields[key] = { value: clean, enumerable: fields[key]?.enumerable, writable: true, configurable: true };
    const copy = Object.defineProperties(
      Array.isArray(value) ? [] : Object.create(Object.getPrototypeOf(value)),
      fields,
    );
    seen.set(value, copy);
    return copy;
  }

  /** The fields that hold a secret, with their clean values. */
  #changes(holder: object, seen: Map<object, unknown>): [string, unknown][] {
    // A DOMException's message is not its own.
    const isError = holder instanceof Error;
    const changes: [string, unknown][] = [];
    for (const key of isError ? new Set(["message", ...Object.getOwnPropertyNames(holder)]) : Object.keys(holder)) {
      const value: unknown = Reflect.get(holder, key);
      const clean = this.#clean(value, seen);
      if (!Object.is(clean, value)) changes.push([key, clean]);
    }
    return changes;
  }
}

/** `logger`, which is never handed a secret. */
export function redactingLogger(logger: Logger, redactor: () => Redactor): Logger {
  const method = (level: "debug" | "info" | "warn" | "error") => (fields: object, message: string) =>
    logger[level](...redactor().value<[object, string]>([fields, message]));
  return {
    debug: method("debug"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    child: (fields) => redactingLogger(logger.child(redactor().value(fields)), redactor),
  };
}
