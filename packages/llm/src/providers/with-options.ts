import type { Fields } from "../call/replay.js";

/** Whether a JSON value is an object with fields. */
export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The body with the configured `options` laid over it, at any depth. `null` takes a field out. */
export function withOptions(body: Fields, options: Readonly<Fields> = {}): Fields {
  const merged = Object.entries(options).map(([key, option]) => {
    const own = body[key];
    return [key, isFields(option) && isFields(own) ? withOptions(own, option) : (option ?? undefined)];
  });
  return { ...body, ...Object.fromEntries(merged) };
}
