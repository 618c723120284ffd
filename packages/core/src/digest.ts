import { hash } from "node:crypto";

/** A stable 128-bit name for a list of values, as hex. */
export function digest(...values: unknown[]): string {
  return hash("sha256", JSON.stringify(values), "hex").slice(0, 32);
}
