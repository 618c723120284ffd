import { BradkError } from "../errors.js";
import type { Fields } from "./kinds.js";

/** The most specific comes first. Their names are part of the stored format. */
const BUILT_IN = [
  AggregateError,
  DOMException,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
];

function blankError(base: string, { message, name }: Fields): Error {
  if (base === "BradkError") return new BradkError("internal", "");
  if (base === "AggregateError") return new AggregateError([]);
  if (base === "DOMException") return new DOMException(String(message), String(name));
  return Reflect.construct(BUILT_IN.find((type) => type.name === base) ?? Error, []);
}

/** An error as it is stored. */
export interface ErrorContents {
  /** The nearest class that every process has. A program's own class cannot be found again by its name. */
  base: string;
  fields: Fields;
  /** The fields that are not enumerable, such as `message` and `cause`, and what the class's getters give. */
  hidden: Fields;
}

function gettersOf(type: object | null): string[] {
  if (!type || type === Object.prototype || type === DOMException.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(type)).filter(([, { get }]) => get);
  return [...own.map(([key]) => key), ...gettersOf(Object.getPrototypeOf(type))];
}

function fieldsOf(error: Error, keys: string[]): Fields {
  const entries = keys.flatMap((key) => {
    try {
      return [[key, Reflect.get(error, key)]];
    } catch {
      return []; // a getter that throws has nothing to keep
    }
  });
  return Object.fromEntries(entries);
}

/** All that can be read from an error. */
export function errorContents(error: Error): ErrorContents {
  const base = BradkError.is(error) ? "BradkError" : (BUILT_IN.find((type) => error instanceof type) ?? Error).name;
  const shown = Object.keys(error);
  const all = ["name", "message", ...Object.getOwnPropertyNames(error), ...gettersOf(Object.getPrototypeOf(error))];
  const hidden = all.filter((key) => !shown.includes(key));
  return { base, fields: fieldsOf(error, shown), hidden: fieldsOf(error, hidden) };
}

/** The error that `errorContents` was given, as an instance of its base class. */
export function errorFrom({ base, fields, hidden }: ErrorContents): Error {
  const error = blankError(base, { ...hidden, ...fields });
  for (const [key, value] of Object.entries(hidden)) {
    if (Reflect.get(error, key) === value && value !== undefined) continue;
    Object.defineProperty(error, key, { value, writable: true, configurable: true, enumerable: false });
  }
  return Object.defineProperties(error, Object.getOwnPropertyDescriptors(fields));
}
