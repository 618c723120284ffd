type JsonPath = readonly (string | number)[];

/** A copy of JSON in which each value, outermost first, is what `edit` returns. Undefined drops a field. */
export function edited<T>(json: T, edit: (value: unknown, path: JsonPath) => unknown): T {
  const walk = (before: unknown, path: JsonPath): unknown => {
    const value = edit(before, path);
    if (Array.isArray(value)) return value.map((item, index) => walk(item, [...path, index]));
    if (!isObject(value)) return value;
    const fields = Object.entries(value).map(([key, item]) => [key, walk(item, [...path, key])]);
    return Object.fromEntries(fields.filter(([, item]) => item !== undefined));
  };
  // Callers replace strings with strings, and drop only what their types do not name.
  return walk(json, []) as T;
}

/** A copy of JSON with each of its strings rewritten. */
export function withStrings<T>(json: T, rewrite: (text: string, path: JsonPath) => string): T {
  return edited(json, (value, path) => (typeof value === "string" ? rewrite(value, path) : value));
}

/** Whether a value is a JSON object. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value that `text` spells, or undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The object or list that `text` spells, or else `text` itself. */
export function parsedIfJson(text: string): unknown {
  return /^\s*[{[]/.test(text) ? (parseJson(text) ?? text) : text;
}

/** An object with its keys in order. Any other value is returned as it is. */
export function sortedKeys(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}
