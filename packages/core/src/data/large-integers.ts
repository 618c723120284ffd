// JSON.parse rounds an integer such as 9007199254740993123 in silence, and on Node 20 a reviver cannot see its digits.
import { pathText } from "../settings/parse-settings.js";

const MAY_HOLD_ONE = /\d{16}/;
/** An escape, a quote, or a whole number that is long enough to be rounded. */
const TOKEN = /\\.|"|(?<=^|[\s:,[])(-?[1-9]\d{15,})(?:\.0+)?(?=[\s,}\]]|$)/g;

const significant = (numeral: string) => /[1-9](?:\d*[1-9])?/.exec(numeral.replace(/\.|e.*/g, ""))?.[0] ?? "";

/** Whether it would be written with other digits, once it has been a number. */
const wouldRound = (digits: string) => significant(Number(digits).toExponential()) !== significant(digits);

/** JSON with each integer that a number cannot hold turned into a string of its digits. `onFound` is told of each. */
export function quoteLargeIntegers(json: string, onFound?: (digits: string) => void): string {
  if (!MAY_HOLD_ONE.test(json)) return json;
  let inString = false;
  return json.replace(TOKEN, (token, digits: string | undefined) => {
    if (token === '"') inString = !inString;
    if (!digits || inString || !wouldRound(digits)) return token;
    onFound?.(digits);
    return `"${digits}"`;
  });
}

/** As `JSON.parse`, except that an integer which would be rounded comes as a string of its digits. */
export function parseExact(json: string): unknown {
  return JSON.parse(quoteLargeIntegers(json));
}

/** An integer that a number cannot hold, and where it is. */
export interface LargeInteger {
  digits: string;
  path: (string | number)[];
}

function* numbersIn(value: unknown, path: LargeInteger["path"] = []): Generator<[number, LargeInteger["path"]]> {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) yield [value, [...path]];
  if (typeof value !== "object" || value === null) return;
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    yield* numbersIn(item, path);
    path.pop();
  }
}

/** The integers that `JSON.parse` would round in valid JSON. */
export function* largeIntegersIn(json: string): Generator<LargeInteger> {
  const quoted = quoteLargeIntegers(json);
  if (quoted === json) return;
  const exact: unknown = JSON.parse(quoted);
  for (const [, path] of numbersIn(JSON.parse(json))) {
    const digits = path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), exact);
    if (typeof digits === "string") yield { digits, path };
  }
}

/** The sentence that refuses a large integer. */
export function tooLargeText({ digits, path }: LargeInteger): string {
  const where = path.length > 0 ? ` at ${pathText(path).slice(0, 200)}` : "";
  const fix = "Write it as a string.";
  return `The integer ${digits.slice(0, 100)}${where} is too large for a number, and would be rounded. ${fix}`;
}

/** That sentence for the first large integer in `json`. Undefined if there is none, or if it is not JSON. */
export function largeIntegerText(json: string): string | undefined {
  try {
    const [found] = largeIntegersIn(json);
    return found && tooLargeText(found);
  } catch {
    return undefined;
  }
}

/** Up to this many digits, every number is written as it was read. */
const EXACT_DIGITS = 15;

/** For a value that other code has parsed: the sentence that refuses an integer which looks rounded, if it has one. */
export function roundedText(parsed: unknown): string | undefined {
  for (const [number, path] of numbersIn(parsed)) {
    // From 1e21 on it is a measurement rather than an id.
    if (Math.abs(number) >= 1e21 || significant(number.toExponential()).length <= EXACT_DIGITS) continue;
    const where = pathText(path).slice(0, 200);
    return `The integer at ${where} is too large for a number, and may have been rounded. Write it as a string.`;
  }
  return undefined;
}
