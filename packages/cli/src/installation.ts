import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The folder of this package. */
export const PACKAGE_DIRECTORY = fileURLToPath(new URL("..", import.meta.url));

/** The fields of a package.json that the commands read. */
export interface Manifest {
  version: string;
  packageManager?: string;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

/** The package.json in `directory`. */
export function manifestIn(directory: string): Manifest {
  return JSON.parse(readFileSync(`${directory}/package.json`, "utf8"));
}

/** Node's arguments for running `bradk` again as it runs now: built, or from a clone's source. */
export function ownArguments(): string[] {
  if (!import.meta.url.endsWith(".ts")) return [`${PACKAGE_DIRECTORY}dist/main.js`];
  return ["--import", import.meta.resolve("tsx"), "--conditions=@bradk/source", ...process.argv.slice(1, 2)];
}
