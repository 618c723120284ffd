import { join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { AgentConfig, BradkError, type Logger } from "@bradk/core";
import { readTeam, readTextFile } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { EXIT } from "../exit-codes.js";
import { checkUrlOption, invalidInput } from "../invalid-input.js";
import { commandFor } from "../process/agent-command.js";
import { freePort } from "../process/ports.js";
import { teamAround } from "../team/team-around.js";
import { printable } from "../terminal.js";
import { AgentRelay } from "./agent-relay.js";
import { servePlayground } from "./playground-server.js";
import { runReloading } from "./reloading-agent.js";
import { ReloadingTeam } from "./reloading-team.js";

/** Options of `bradk dev`. */
export interface DevOptions {
  directory?: string;
  /** An agent that is running already. */
  url?: string;
  /** The playground's port. */
  port?: number;
  entry?: string;
  /** Sent to the agent, and never to the page. */
  headers?: Record<string, string>;
  /** Whether to open a browser, when run from a terminal. */
  open?: boolean;
}

/** `bradk dev`: serves the playground until it is told to stop, and runs the agent or team unless `url` is given. */
export async function runDev({ directory, url, port, entry, headers, open = true }: DevOptions): Promise<void> {
  let relay: AgentRelay;
  let startAgent: (() => ReturnType<typeof runReloading>) | undefined;
  const folder = resolve(directory ?? ".");
  const team = (url ?? entry) === undefined && ((await readTeam(folder)) ?? (await teamAround(folder))?.team);
  if (team) {
    // It is told where the entry agent is once that is ready.
    relay = new AgentRelay("");
    relay.restarting();
    startAgent = () => new ReloadingTeam(team.directory, relay, headers).start();
  } else if (url === undefined) {
    const command = commandFor(folder, entry);
    const agentPort = await portFor(folder);
    relay = new AgentRelay(`http://127.0.0.1:${agentPort}`, headers);
    startAgent = () => runReloading(folder, command, agentPort, relay);
  } else {
    if ((directory ?? entry) !== undefined) {
      throw invalidInput("--url is for an agent that is running already. Leave out the folder and --entry.");
    }
    checkUrlOption(url);
    relay = new AgentRelay(url, headers);
  }
  const address = await servePlayground(relay, port);

  let stopAgent: (() => Promise<void>) | undefined;
  let closing: Promise<void> | undefined;
  const close = async () => {
    await stopAgent?.();
    process.exit(0);
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => (closing ??= close()));
  stopAgent = await startAgent?.().catch((error) => {
    console.error(printable(messageOf(error)));
    process.exit(EXIT.unusable);
  });

  console.log(`\nThe playground is at ${address}\n`);
  if (!open || !process.stdout.isTTY || process.env.CI) return;
  // With no browser to open, the address above is enough.
  const browser = await (await import("open")).default(address).catch(() => undefined);
  browser?.on("error", () => {});
}

const QUIET: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => QUIET };

/** The port for the agent: its own from the environment, .env or config.yaml, or else 9900 or any that is free. */
async function portFor(directory: string): Promise<number> {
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
