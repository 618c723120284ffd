import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { AgentConfig, BradkError, type Environment } from "@bradk/core";
import { findSecrets, invalidConfig, nearPath, Redactor, readTextFile } from "@bradk/core/runtime";
import { parse } from "dotenv";
import { type CardSource, invalidCard, loadCard, parseCard } from "../card/load-card.js";
import { checkDemands } from "../card/security.js";
import type { Authenticate } from "../http/auth.js";
import { withRunIds } from "../observability/task-logger.js";
import { lazyConnector } from "./backends.js";
import { createLogger } from "./logger.js";
import { memberEnvironment } from "./member-environment.js";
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

const envFiles = new WeakMap<AgentConfig, string>();

function naming(envFile: string | undefined, error: unknown): unknown {
  const isAboutSettings = BradkError.is(error, "invalid_config") || BradkError.is(error, "model_config");
  if (!envFile || !isAboutSettings || !/ not set\b|\b[Ss]et (the variable )?[A-Z][A-Z_]{2,}\b/.test(error.message))
    return error;
  const file = resolve(envFile);
  const read = existsSync(file) ? ` and from ${file}.` : `. There is no ${file}.`;
  return new BradkError(error.code, `${error.message}\nVariables were read from the environment${read}`, {
    cause: error.cause,
  });
}

/** `error`, which also says which .env was read for `config` if it is about a variable that is not set. */
export function namingEnvFile(config: AgentConfig, error: unknown): unknown {
  return naming(envFiles.get(config), error);
}

/** Reads .env and the config. Nothing is connected yet. */
export async function loadConfig(options: ProjectOptions): Promise<AgentConfig> {
  const directory = resolve(options.directory ?? ".");
  const { member } = options;
  const standalone = options.directory === undefined || member?.isolated ? options.env : undefined;
  const envFile = nearPath(resolve(member?.team.directory ?? directory, ".env"));
  const read = standalone ?? (await loadEnvironment(envFile, options.env));
  const env = member ? memberEnvironment(member.team, member.name, read) : read;
  // The config cleans what any logger is given. Ours also cleans whole lines, which covers objects of any class.
  let redactor = new Redactor(findSecrets(env));
  const logger = withRunIds(options.logger ?? (await createLogger(env, (line) => redactor.text(line))));
  const common = { env, logger, directory, connectors: [...(options.connectors ?? []), lazyConnector] };
  const load = async () =>
    typeof options.config === "object"
      ? AgentConfig.from(options.config, common)
      : AgentConfig.load({ ...common, path: options.config, member, connect: false });
  const config = await load().catch((error) => Promise.reject(naming(standalone ? undefined : envFile, error)));
  if (!standalone) envFiles.set(config, envFile);
  // A short secret may equal a number or a word of the JSON itself.
  redactor = new Redactor(findSecrets(env, config.settings).filter(({ length }) => length >= 8));
  return config;
}

/** The card of a team's agent that has no agent.json. */
function cardInTeam({ member }: ProjectOptions): object | undefined {
  if (!member) return undefined;
  const { description } = member.team.members.find(({ name }) => name === member.name) ?? {};
  if (description) return { name: member.name, description };
  throw invalidCard(`${member.name} has no card. Give it a description in team.yaml, or an agent.json in its folder.`);
}

/** Reads the card, and checks that the agent has the auth that it demands. */
export async function checkCard(
  options: ProjectOptions & { authenticate?: Authenticate },
  { settings, env, directory: configDirectory }: AgentConfig,
): Promise<CardSource> {
  const { directory = ".", authenticate } = options;
  const configured = settings.agentCard && resolve(configDirectory, settings.agentCard);
  const hasFile = env.AGENT_CARD_PATH || configured || existsSync(resolve(directory, "agent.json"));
  const card = options.card || (hasFile ? undefined : cardInTeam(options));
  const source =
    typeof card === "object"
      ? parseCard(card, "card")
      : await loadCard(nearPath(resolve(directory, card || env.AGENT_CARD_PATH || configured || "agent.json")));
  if (!authenticate) checkDemands(source, settings);
  return source;
}
