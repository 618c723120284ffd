import { join } from "node:path";
import { parseEnv } from "node:util";
import { AgentConfig, BradkError, type Logger } from "@bradk/core";
import { readTextFile } from "@bradk/core/runtime";
import { freePort } from "../process/ports.js";

const QUIET: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => QUIET };

/** The port for the agent: its own from the environment, .env or config.yaml, or else 9900 or any that is free. */
export async function portFor(directory: string): Promise<number> {
  const written = parseEnv((await readTextFile(join(directory, ".env"), "invalid_config")) ?? "");
  const set = Object.entries(process.env).filter(([, value]) => value);
  const env = Object.fromEntries([...Object.entries(written), ...set]);
  if (env.PORT && !(/^\d+$/.test(env.PORT) && Number(env.PORT) <= 65_535)) {
    const fix = "Give a number from 1 to 65535.";
    throw new BradkError("invalid_config", `PORT is "${env.PORT}", which is not a port. ${fix}`);
  }
  // The agent reports a bad config itself, and starts again once it is corrected.
  const config = await AgentConfig.load({ directory, env, logger: QUIET, connect: false }).catch(() => undefined);
  const chosen = env.PORT ? Number(env.PORT) : config?.settings.endpoint.port;
  return freePort({ chosen, usual: 9900, setting: "PORT" });
}
