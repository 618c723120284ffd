import { existsSync } from "node:fs";
import { join } from "node:path";

const ENTRIES = ["src/main", "main"].flatMap((stem) => ["ts", "mts", "js", "mjs"].map((type) => `${stem}.${type}`));

/** The file that starts the agent in `directory`, or undefined for an agent with no code. */
export function entryFileIn(directory: string): string | undefined {
  return ENTRIES.map((name) => join(directory, name)).find((path) => existsSync(path));
}
