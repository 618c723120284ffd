import { resolve } from "node:path";
import { AgentConfig, type Connector, type Environment, type Logger } from "@bradk/core";
import { findSecrets, nearPath, Redactor } from "@bradk/core/runtime";
import { checkDemands } from "../card/demands.js";
import { type CardSource, loadCard, parseCard } from "../card/load-card.js";
import type { Authenticate } from "../http/auth.js";
import { withRunIds } from "../observability/task-logger.js";
import { lazyConnector } from "./backends.js";
import { loadEnvironment } from "./environment.js";
import { createLogger } from "./logger.js";

/** Where an agent's settings come from. Each has a default, which is a file in `directory`. */
export interface ProjectOptions {
  /** The folder of .env, agent.json and config.yaml. The default is the working directory. */
  directory?: string;
  /** Stands in for `process.env`. With it, .env is read only if `directory` is given too, and changes nothing global. */
  env?: Environment;
  /** The agent card, or the path of its file. */
  card?: string | object;
  /** The keys of config.yaml as an object, or the path of its file. */
  config?: string | object;
  /** The default is pino, at `LOG_LEVEL`. Secrets are removed from what it is given. */
  logger?: Logger;
  /** Tried before the built-in ones. */
  connectors?: readonly Connector[];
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

/** Reads the card. */
export async function loadProjectCard(
  { card, directory = "." }: ProjectOptions,
  config: AgentConfig,
): Promise<CardSource> {
  if (typeof card === "object") return parseCard(card, "card");
  const { agentCard } = config.settings;
  const path =
    card || config.env.AGENT_CARD_PATH || (agentCard && resolve(config.directory, agentCard)) || "agent.json";
  return loadCard(nearPath(resolve(directory, path)));
}

/** Reads the card as a start does, and returns what names the agent. */
export async function checkCard(
  options: ProjectOptions & { authenticate?: Authenticate },
  config: AgentConfig,
): Promise<{ name: string; version: string }> {
  const card = await loadProjectCard(options, config);
  if (!options.authenticate) checkDemands(card, config.settings);
  return { name: card.name, version: card.version };
}
