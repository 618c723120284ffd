import { newTokens, type Team } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { invalidInput } from "../invalid-input.js";
import type { ModelChoice } from "./cases.js";

/** A model, and the variables that start the agent on it. */
export interface ModelToRun {
  name: string;
  label: string;
  variables: Record<string, string>;
}

/** The agent reads this as unset. An empty value would be filled in from its .env. */
const UNSET = " ";

/** The environment with the folder's .env, which this process's own is kept free of. */
export async function environmentIn(directory: string): Promise<Environment> {
  const { loadConfig } = await import("@bradk/a2a-server/startup");
  return (await loadConfig({ directory, config: {}, env: process.env })).env;
}

/** The models to run the cases on, in turn. One that is undefined is the agent's own. */
export async function modelsToRun(
  listed: ModelChoice[] | undefined,
  { url, model: named }: { url?: string; model?: string[] },
  { directory, team }: { directory: string; team: Team | undefined },
): Promise<(ModelToRun | undefined)[]> {
  const choices = named?.map(
    (name): ModelChoice => listed?.find((each) => (each.label ?? each.name) === name) ?? { name },
  );
  if (url !== undefined) {
    if (choices) throw invalidInput("--model starts the agent on that model, so it cannot go with --url.");
    if (listed) console.error("The agent at --url runs on its own model, so the file's models are left out.");
    return [undefined];
  }
  const models = choices ?? listed;
  if (!models) return [undefined];
  if (new Set(models.map(({ name, label = name }) => label)).size < models.length) {
    throw invalidInput("Two of the models have one name. Leave one out, or give each a label.");
  }
  const env = await environmentIn(directory);
  const ownProvider =
    env.MODEL_PROVIDER?.trim().toLowerCase() ||
    providerOf(env.MODEL) ||
    (await configuredProvider(directory, team, env));
  return models.map(({ name, label = name, "base-url": baseUrl }) => {
    const provider = providerOf(name);
    if (!provider) throw invalidInput(`Write the model "${name}" as provider:name, as in openai:gpt-4.1-mini.`);
    // The agent's BASE_URL is its own provider's, and another provider's key must not be sent there.
    const address = baseUrl ?? (provider === ownProvider ? undefined : UNSET);
    if (address === UNSET && !ownProvider && env.BASE_URL?.replace(/^\/$/, "").trim()) {
      throw invalidInput(`BASE_URL is set, but not whose it is. Set MODEL_PROVIDER, or give ${label} a base-url.`);
    }
    return { name, label, variables: { MODEL: name, MODEL_PROVIDER: provider, ...(address && { BASE_URL: address }) } };
  });
}

/** The provider in the config of the folder's agent, or of its team's first. A config that cannot be read is for the agent's own start to report. */
async function configuredProvider(directory: string, team: Team | undefined, given: Environment) {
  const { loadConfig } = await import("@bradk/a2a-server/startup");
  const env = { ...given, ...(team && newTokens(team, given)), LOG_LEVEL: "silent" };
  const first = team?.members.find(({ name }) => name === team.entry);
  const config = await loadConfig({ directory: first?.directory ?? directory, env }).catch(() => undefined);
  const model = config?.settings.model;
  return model?.provider?.trim().toLowerCase() || providerOf(model?.name);
}

function providerOf(name: string | undefined): string | undefined {
  return /^([a-z]+):./i.exec(name?.trim() ?? "")?.[1]?.toLowerCase();
}
