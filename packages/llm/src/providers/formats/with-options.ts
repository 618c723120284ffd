import { isJsonObject } from "@bradk/core/calls";
import type { Fields } from "../../call/reply-layout.js";

/** The body with the configured `options` laid over it, at any depth. `null` takes a field out. */
export function withOptions(body: Fields, options: Readonly<Fields> = {}): Fields {
  const merged = Object.entries(options).map(([key, option]) => {
    const own = body[key];
    return [key, isJsonObject(option) && isJsonObject(own) ? withOptions(own, option) : (option ?? undefined)];
  });
  return { ...body, ...Object.fromEntries(merged) };
}
