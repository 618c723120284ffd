import { createHash } from "node:crypto";

/** A stable 128-bit name for a list of values, as hex. */
export function digest(...values: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 32);
}
