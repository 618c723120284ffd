/**
 * A value that is about to leave as JSON, for a model or a caller. `JSON.stringify` throws on a bigint and writes a map
 * or a set as `{}`, so these become a string of digits, an object and a list. A value with none is returned as it is.
 */
export function jsonReady(value: unknown): unknown {
  if (typeof value === "string") return value;
  let changed = false;
  const json = JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item !== "bigint" && !(item instanceof Map) && !(item instanceof Set)) return item;
    changed = true;
    if (typeof item === "bigint") return String(item);
    const hasNames = item instanceof Map && [...item.keys()].every((key) => typeof key === "string");
    return hasNames ? Object.fromEntries(item) : [...item];
  });
  return changed ? JSON.parse(json) : value;
}
