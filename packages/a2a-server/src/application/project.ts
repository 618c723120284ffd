import { resolve } from "node:path";
import { AgentConfig } from "@bradk/core";
import { findSecrets, nearPath, Redactor } from "@bradk/core/runtime";
import { checkDemands } from "../card/demands.js";
import { type CardSource, loadCard, parseCard } from "../card/load-card.js";
import type { Authenticate } from "../http/auth.js";
import { withRunIds } from "../observability/task-logger.js";
import { lazyConnector } from "./backends.js";
import { loadEnvironment } from "./environment.js";
import { createLogger } from "./logger.js";
import type { ProjectOptions } from "./options.js";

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
