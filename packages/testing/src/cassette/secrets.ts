import { edited, isObject, parseJson, withStrings } from "../wire/json.js";
import type { RecordedCall, RecordedEvent } from "./recording.js";

/** What stands in a cassette where a secret was. */
export const HIDDEN = "[secret]";

const SECRET_NAME = /key|token|secret|passw|auth(?!or(?!iz))|cookie|credential|sig(?:nature)?$/i;
const SECRET_FIELD =
  /(?:(?:api|access|secret|private).?key|passw(?:or)?d|passphrase|secret|credentials?|authorization|(?:^|(?:access|refresh|^id|auth|api|session|bearer).?)token)$/i;
/** A shorter value, such as "1" or "ollama", would be found in ordinary text. */
const MIN_LENGTH = 8;

/** Options of {@link withoutSecrets}. */
export interface SecretsOptions {
  /** Values to remove, beside those in variables and fields that are named like secrets. */
  secrets?: readonly (string | undefined)[];
  /** The values of those that are named like secrets are removed too. */
  headers?: Record<string, string>;
}

/** A copy of JSON with `[secret]` in place of each value that a recorded cassette would not hold. */
export function withoutSecrets<T>(json: T, { secrets: named = [], headers = {} }: SecretsOptions = {}): T {
  const secrets = new Secrets(named);
  secrets.learn(Object.entries(headers));
  secrets.learnFields(json);
  return secrets.hide(json);
}

/** The values that must not reach a cassette or a diff. */
export class Secrets {
  readonly #values = new Set<string>();

  constructor(named: readonly (string | undefined)[]) {
    for (const value of named) if (value) this.#add(value);
    this.learn(Object.entries(process.env));
  }

  /** Takes the values of the variables, headers or query keys whose names suggest a secret. */
  learn(pairs: Iterable<[string, unknown]>): void {
    for (const [name, values] of pairs) {
      if (!SECRET_NAME.test(name) || !values) continue;
      const whole = [values].flat().map((value) => String(value).replace(/^(?:Bearer|Basic|Token) +/i, ""));
      const cookies = /cookie/i.test(name) ? whole.flatMap((value) => value.match(/(?<==)[^;]+/g) ?? []) : [];
      for (const value of [...whole, ...cookies]) if (value.length >= MIN_LENGTH) this.#add(value);
    }
  }

  /** Takes the values of the fields, at any depth, that are named like `password` or `access_token`. */
  learnFields(json: unknown): void {
    withStrings(json, (text, path) => {
      if (SECRET_FIELD.test(String(path.at(-1)))) this.learn([["secret", text]]);
      // Tool arguments and results are often JSON inside a string.
      for (const [, name = "", value] of text.matchAll(/"([\w-]+)":\s*"((?:[^"\\]|\\.)+)"/g)) {
        if (!SECRET_FIELD.test(name)) continue;
        // As it is written here, and as it is once its escapes are read.
        this.learn([["secret", [value, parseJson(`"${value}"`) ?? value]]]);
      }
      return text;
    });
  }

  /** A URL's path and query, without the query keys that suggest a secret. */
  pathOf({ pathname, searchParams }: URL): string {
    this.learn(searchParams);
    const query = String(new URLSearchParams([...searchParams].filter(([name]) => !SECRET_NAME.test(name))));
    return query ? `${pathname}?${query}` : pathname;
  }

  hide<T>(json: T): T {
    const values = this.#longestFirst();
    const hidden = (text: string) => values.reduce((rest, value) => rest.replaceAll(value, HIDDEN), text);
    return edited(json, (value) => {
      if (typeof value === "string") return hidden(value);
      if (!isObject(value)) return value;
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [hidden(key), item]));
    });
  }

  hideInCall({ request, response }: RecordedCall): RecordedCall {
    return this.hide({
      request,
      response: { ...response, events: response.events && this.#hideSplit(response.events) },
    });
  }

  /** A model streams a secret in pieces, each in the same place of its event. */
  #hideSplit(events: RecordedEvent[]): RecordedEvent[] {
    const joined = new Map<string, string>();
    withStrings(events, (text, [_event, ...place]) => {
      joined.set(`${place}`, (joined.get(`${place}`) ?? "") + text);
      return text;
    });
    const leaking = new Map<string, string[]>();
    for (const [place, text] of joined) {
      const chars = text.split("");
      for (const value of this.#longestFirst().reverse()) {
        for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length)) {
          chars.fill("", at, at + value.length)[at] = HIDDEN;
          leaking.set(place, chars);
        }
      }
    }
    return withStrings(
      events,
      (text, [_event, ...place]) => leaking.get(`${place}`)?.splice(0, text.length).join("") ?? text,
    );
  }

  #longestFirst(): string[] {
    return [...this.#values].sort((a, b) => b.length - a.length);
  }

  #add(value: string): void {
    if (value === HIDDEN) return;
    this.#values.add(value).add(JSON.stringify(value).slice(1, -1)).add(encodeURIComponent(value));
  }
}
