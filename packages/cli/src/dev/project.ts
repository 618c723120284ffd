import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseEnv } from "node:util";
import { AgentConfig, BradkError, type Logger } from "@bradk/core";
import { readTextFile } from "@bradk/core/runtime";
import { entryFileIn } from "../entry-file.js";
import { ownArguments } from "../installation.js";
import { freePort } from "../ports.js";

const QUIET: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => QUIET };

/** Node's arguments for running the agent in `directory`: its own code, or else `bradk serve`. */
export function commandFor(directory: string, entry: string | undefined): string[] {
  const refuse = (problem: string) => new BradkError("invalid_input", problem);
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw refuse(`There is no folder ${directory}. Name the agent's folder, or give a running agent with --url.`);
  }
  const file = entry ? [resolve(directory, entry), resolve(entry)].find(existsSync) : entryFileIn(directory);
  if (!file && entry) throw refuse(`There is no ${entry} in ${directory}. Correct --entry.`);
  if (!file) {
    if (["agent.json", "config.yaml"].some((name) => existsSync(join(directory, name))))
      return [...ownArguments(), "serve"];
    throw refuse(`${directory} has no src/main.ts and no agent.json. Give --entry or --url, or run bradk init.`);
  }
  // In a clone, the agent runs on the packages' source just as this command does.
  if (import.meta.url.endsWith(".ts")) return [...ownArguments().slice(0, -1), file];
  if (!/\.[cm]?tsx?$/.test(file)) return [file];
  try {
    return ["--import", pathToFileURL(createRequire(file).resolve("tsx")).href, file];
  } catch {
    throw refuse(`Running ${file} needs tsx. In ${directory}, run: npm install --save-dev tsx`);
  }
}

/** The port for the agent: its own from the environment, .env or config.yaml, or else 9900 or any that is free. */
export async function portFor(directory: string): Promise<number> {
  const written = parseEnv((await readTextFile(join(directory, ".env"), "invalid_config")) ?? "");
  const set = Object.entries(process.env).filter(([, value]) => value);
  const env = Object.fromEntries([...Object.entries(written), ...set]);
  if (env.PORT && !(/^\d+$/.test(env.PORT) && Number(env.PORT) <= 65_535)) {
    throw new BradkError(
      "invalid_config",
      `PORT is "${env.PORT}", which is not a port. Give a number from 1 to 65535.`,
    );
  }
  // The agent reports a bad config itself, and starts again once it is mended.
  const config = await AgentConfig.load({ directory, env, logger: QUIET, connect: false }).catch(() => undefined);
  return freePort({
    chosen: env.PORT ? Number(env.PORT) : config?.settings.endpoint.port,
    usual: 9900,
    setting: "PORT",
  });
}
