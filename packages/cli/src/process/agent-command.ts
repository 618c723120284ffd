import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { ownArguments } from "../installation.js";
import { invalidInput } from "../invalid-input.js";

const ENTRIES = ["src/main", "main"].flatMap((stem) => ["ts", "mts", "js", "mjs"].map((type) => `${stem}.${type}`));

/** The file that starts the agent in `directory`, or undefined for an agent with no code. */
export function entryFileIn(directory: string): string | undefined {
  return ENTRIES.map((name) => join(directory, name)).find((path) => existsSync(path));
}

/** Node's arguments for running the agent in `directory`: its own code, or else `bradk serve`. */
export function commandFor(directory: string, entry: string | undefined): string[] {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw invalidInput(`There is no folder ${directory}. Name the agent's folder, or give a running agent with --url.`);
  }
  const file = entry ? [resolve(directory, entry), resolve(entry)].find(existsSync) : entryFileIn(directory);
  if (!file && entry) throw invalidInput(`There is no ${entry} in ${directory}. Correct --entry.`);
  if (!file) {
    if (["agent.json", "config.yaml"].some((name) => existsSync(join(directory, name))))
      return [...ownArguments(), "serve"];
    throw invalidInput(`${directory} has no src/main.ts and no agent.json. Give --entry or --url, or run bradk init.`);
  }
  return commandToRun(file, directory);
}

/** Node's arguments for running `script`, which is or imports `file`, a file of the project in `directory`. */
export function commandToRun(file: string, directory: string, script = file): string[] {
  // In a clone, the agent runs on the packages' source just as this command does.
  if (import.meta.url.endsWith(".ts")) return [...ownArguments().slice(0, -1), script];
  if (!/\.[cm]?tsx?$/.test(file)) return [script];
  try {
    return ["--import", pathToFileURL(createRequire(file).resolve("tsx")).href, script];
  } catch {
    throw invalidInput(`Running ${file} needs tsx. In ${directory}, run: npm install --save-dev tsx`);
  }
}
