import { types } from "node:util";
import { BradkError } from "../errors.js";
import { isDeltaSnapshot } from "../langgraph/channels.js";
import { messageContents } from "../langgraph/message-contents.js";
import { pathText } from "../settings/parse-settings.js";
import { errorContents } from "./error-contents.js";
import { type Fields, KINDS } from "./kinds.js";

/**
 * The key that marks what JSON has no form for, as in `{"$":"Date","v":0}`. An object that has this key of its own is
 * written as a list of entries, so data is never taken for a mark.
 */
export const TAG = "$";

/** Far below where a walk would overflow the stack. */
const MAX_DEPTH = 500;
const SHOWN_PATH = 20;
const BY_PROTOTYPE = new Map(KINDS.map((kind) => [kind.prototype, kind]));
const BY_NAME = new Map(KINDS.map((kind) => [kind.name, kind]));

const isReserved = (key: string) => key === TAG || key === "__proto__";

const tagged = (tag: string, v?: unknown) => (v === undefined ? { [TAG]: tag } : { [TAG]: tag, v });

/**
 * A value as plain JSON, from which `decode` makes an equal one. What cannot be kept is refused: `subject` opens that
 * error's sentence, and `path` says where in it `value` is.
 */
export function encode(value: unknown, subject: string, path: PropertyKey[] = []): unknown {
  return new Encoder(subject, [...path]).value(value);
}

class Encoder {
  readonly #ancestors: object[] = [];
  /** Errors often hold sockets and functions, and refusing one would hide the failure that it reports. */
  #insideError = false;

  constructor(
    private readonly subject: string,
    private readonly path: PropertyKey[],
  ) {}

  value(value: unknown): unknown {
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        if (Object.is(value, -0)) return tagged("number", "-0");
        return Number.isFinite(value) ? value : tagged("number", String(value));
      case "bigint":
        return tagged("bigint", String(value));
      case "undefined":
        return tagged("undefined");
      case "object":
        return value && this.#nested(value);
      default:
        return this.#refuse(Object(value).name ? `the function ${Object(value).name}` : `a ${typeof value}`);
    }
  }

  #nested(value: object): unknown {
    if (this.#ancestors.includes(value)) return this.#refuse("a circular reference");
    if (this.#ancestors.length >= MAX_DEPTH) return this.#refuse(`a value nested over ${MAX_DEPTH} levels deep`);
    this.#ancestors.push(value);
    const encoded = this.#object(value);
    this.#ancestors.pop();
    return encoded;
  }

  #object(value: object): unknown {
    const prototype: object | null = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) return this.#fields(value);
    if (prototype === null) return tagged("bare", this.#fields(value));
    // By name too, since a test runner's sandbox or a second copy of a package has classes of its own.
    const name: unknown = prototype.constructor?.name;
    if (Array.isArray(value) && name === "Array") return this.#array(value);
    const kind = BY_PROTOTYPE.get(prototype) ?? (isForeignCopy(value, name) ? BY_NAME.get(String(name)) : undefined);
    // A kind's `write` takes the instances of its class.
    if (kind) return tagged(kind.name, this.value(kind.write(value as never)));

    const message = messageContents(value);
    if (message) {
      return tagged("message", { ...message, fields: this.#fields(message.fields), given: this.value(message.given) });
    }
    if (value instanceof Error || types.isNativeError(value)) return tagged("error", this.#error(value));
    if (isDeltaSnapshot(value)) return this.#fields(value);
    if (name === "Object" && Object.getPrototypeOf(prototype) === null) return this.#fields(value);
    return this.#refuse(`an instance of ${name || "a class"}`);
  }

  #at(key: PropertyKey, value: unknown): unknown {
    if (typeof value === "string") return value;
    this.path.push(key);
    const encoded = this.value(value);
    this.path.pop();
    return encoded;
  }

  #array(items: unknown[]): unknown {
    const keys = Object.keys(items);
    const isDense = keys.length === items.length && (keys.length === 0 || keys.at(-1) === `${items.length - 1}`);
    if (isDense) return items.map((item, index) => this.#at(index, item));
    // It has holes, or named fields, as a regular expression's match does.
    return tagged("array", { length: items.length, fields: this.#fields(items) });
  }

  #fields(object: object): unknown {
    const keys = Object.keys(object);
    const entry = (key: string) => [key, this.#at(key, Reflect.get(object, key))];
    if (keys.some(isReserved)) return tagged("entries", keys.map(entry));
    const fields: Fields = {};
    for (const key of keys) fields[key] = this.#at(key, Reflect.get(object, key));
    return fields;
  }

  #error(error: Error): unknown {
    const { base, fields, hidden } = errorContents(error);
    const outer = this.#insideError;
    this.#insideError = true;
    const contents = { base, fields: this.#fields(fields), hidden: this.#fields(hidden) };
    this.#insideError = outer;
    return contents;
  }

  #refuse(what: string): unknown {
    if (this.#insideError) return tagged("undefined");
    const where = this.path.length > 0 ? ` at ${pathText(this.path.slice(0, SHOWN_PATH)).slice(0, 200)}` : "";
    const fix = "Keep plain data there, and make the rest from it where it is needed.";
    throw new BradkError("invalid_state", `${this.subject} holds ${what}${where}, which cannot be stored. ${fix}`);
  }
}

function isForeignCopy(value: object, name: unknown): boolean {
  if (name === "Document") return Object.keys(value).sort().join() === "id,metadata,pageContent";
  return BY_NAME.has(String(name)) && Object.prototype.toString.call(value) === `[object ${name}]`;
}
