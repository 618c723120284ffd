// Reading JSON that another program wrote.
import type { z } from "zod";

/** The value of a text, or `otherwise` if it is not JSON. */
export function jsonIn(text: string, otherwise?: unknown): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
}

/** Whether a value is an object, and neither null nor a list. */
export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const camelCase = (key: string) => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

/** An object with its own snake_case keys in camelCase. Any other value is returned as it is. */
export function withCamelKeys(value: unknown): unknown {
  if (!isJsonObject(value) || !Object.keys(value).some((key) => key.includes("_"))) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [camelCase(key), field]));
}

/** A field that is left out if it is wrong, and does not fail the rest. */
export const lenient = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
