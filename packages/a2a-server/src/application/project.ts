import { resolve } from "node:path";
import { AgentConfig, type Environment } from "@bradk/core";
import { findSecrets, invalidConfig, nearPath, Redactor, readTextFile } from "@bradk/core/runtime";
import { parse } from "dotenv";
import { type CardSource, loadCard, parseCard } from "../card/load-card.js";
import { checkDemands } from "../card/security.js";
import type { Authenticate } from "../http/auth.js";
import { withRunIds } from "../observability/task-logger.js";
import { lazyConnector } from "./backends.js";
import { createLogger } from "./logger.js";
import type { ProjectOptions } from "./options.js";

/** The first line that sets nothing, which dotenv would pass over in silence. */
function strayLine(text: string): number | undefined {
  const blankedOut = (quoted: string) => quoted.replace(/[^\n]/g, "").replaceAll("\n", "\n#");
  const lines = text.replace(/(?<==[ \t]*)(?:"[^"]*"|'[^']*'|`[^`]*`)/g, blankedOut).split("\n");
  const fine = /^\s*(?:#.*|(?:export\s+)?[\w.-]+(?:\s*=\s*(?![\s"'`“‘])|\s*=\s*$|:\s+).*)?$/;
  const index = lines.findIndex((line) => !fine.test(line));
  return index < 0 ? undefined : index + 1;
}

/**
 * Reads a .env file as a start does, and returns the environment with its values under it. An empty value counts as
 * unset. Without `given`, the values go into `process.env` too, where tools and providers look for them.
 */
export async function loadEnvironment(file = ".env", given?: Environment): Promise<Environment> {
  const text = (await readTextFile(file, "invalid_config")) ?? "";
  const line = strayLine(text);
  if (line)
    throw invalidConfig(
      `${file}:${line}: this line is not NAME=value, with straight quotes that close. Correct it, or start it with #.`,
    );
  const env = given ? { ...given } : process.env;
  for (const [name, value] of Object.entries(parse(text))) if (value && !env[name]) env[name] = value;
  return env;
}

/** Reads .env and the config. Nothing is connected yet. */
export async function loadConfig(options: ProjectOptions): Promise<AgentConfig> {
  const directory = resolve(options.directory ?? ".");
  const standalone = options.directory === undefined ? options.env : undefined;
  const env = standalone ?? (await loadEnvironment(nearPath(resolve(directory, ".env")), options.env));
  // The config cleans what any logger is given. Ours also cleans whole lines, which covers objects of any class.
  let redactor = new Redactor(findSecrets(env));
  const logger = withRunIds(options.logger ?? (await createLogger(env, (line) => redactor.text(line))));
  const common = { env, logger, directory, connectors: [...(options.connectors ?? []), lazyConnector] };
  const config =
    typeof options.config === "object"
      ? AgentConfig.from(options.config, common)
      : await AgentConfig.load({ ...common, path: options.config, connect: false });
  // A short secret may equal a number or a word of the JSON itself.
  redactor = new Redactor(findSecrets(env, config.settings).filter(({ length }) => length >= 8));
  return config;
}

/** Reads the card, and checks that the agent has the auth that it demands. */
export async function checkCard(
  { card, directory = ".", authenticate }: ProjectOptions & { authenticate?: Authenticate },
  { settings, env, directory: configDirectory }: AgentConfig,
): Promise<CardSource> {
  const configured = settings.agentCard && resolve(configDirectory, settings.agentCard);
  const source =
    typeof card === "object"
      ? parseCard(card, "card")
      : await loadCard(nearPath(resolve(directory, card || env.AGENT_CARD_PATH || configured || "agent.json")));
  if (!authenticate) checkDemands(source, settings);
  return source;
}
