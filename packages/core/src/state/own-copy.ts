/** A copy of the arrays, plain objects, maps and sets in `value`. Instances of classes, such as messages, are shared. */
export function ownCopy<T>(value: T): T;
export function ownCopy(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const entries = (from: Iterable<[unknown, unknown]>) =>
    Array.from(from, ([key, item]): [unknown, unknown] => [key, ownCopy(item)]);
  if (Array.isArray(value)) return value.map((item) => ownCopy(item));
  if (value instanceof Map) return new Map(entries(value));
  if (value instanceof Set) return new Set(Array.from(value, (item) => ownCopy(item)));
  return Object.getPrototypeOf(value) === Object.prototype ? Object.fromEntries(entries(Object.entries(value))) : value;
}
