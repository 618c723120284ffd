import { basename, join, resolve } from "node:path";
import { loadCard } from "@bradk/a2a-server/startup";
import { readTextFile, settingsAsWritten } from "@bradk/core/runtime";
import { pathText, plainWords } from "@bradk/core/spi";
import { z } from "zod";
import { invalidInput } from "../invalid-input.js";
import { modelVariables } from "./models.js";
import { serviceName } from "./names.js";
import { variablesIn } from "./values.js";

const text = z.string().min(1);
const modelKeys = z.object({ provider: text, name: text, baseUrl: text, apiKey: text }).partial();

/** The keys that a manifest is made from. Any value may still hold a `${VAR}`. */
const configSchema = z.object({
  endpoint: z.object({ url: text, port: z.coerce.string() }).partial().default({}),
  model: modelKeys.extend({ fallbacks: z.array(modelKeys).optional() }).default({}),
  remoteAgents: z.array(z.object({ name: text, url: text })).default([]),
  mcpServers: z.array(z.object({ name: text, url: text.optional() })).default([]),
  telemetry: z
    .object({ endpoint: text, projectName: text, output: z.array(z.object({ type: text, endpoint: text.optional() })) })
    .partial()
    .default({}),
  persistence: z.object({ type: text.optional() }).default({}),
  auth: z.union([text, z.object({ tokens: z.object({}), jwt: z.object({}) }).partial()]).optional(),
});

/** Where an agent gets its model when its config names none. */
const MODEL_VARIABLES = { name: "${MODEL}", provider: "${MODEL_PROVIDER}", baseUrl: "${BASE_URL:-}" };

/** An agent's folder, as far as a manifest needs it. */
export interface Project {
  /** As it was typed. */
  directory: string;
  folder: string;
  /** The folder's name, as Kubernetes takes it. */
  name: string;
  card: { name: string; version: string };
  config: z.output<typeof configSchema>;
  /** The variables that the config uses, apart from those of what the operator sets. */
  variables: string[];
  /** The team that it is in, whose agents share an image and a secret. */
  team?: { name: string; directory: string; version: string; hasAuth: boolean };
}

/** `value` as `schema` gives it, or an error that names `file` and each key. */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, file: string): z.output<Schema> {
  const parsed = schema.safeParse(value, { error: plainWords });
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues.map(({ path, message }) => `${file}: ${pathText(path) || "the file"} ${message}.`);
  throw invalidInput(lines.join("\n"));
}

/** Reads the config and the card. It needs none of the agent's secrets, and does not open `.env`. */
export async function readProject(directory: string): Promise<Project> {
  const configFile = join(directory, "config.yaml");
  const content = await readTextFile(configFile, "invalid_config");
  if (content === undefined) throw invalidInput(`${configFile} does not exist. Give the folder of an agent.`);
  const written = settingsAsWritten(content, configFile);
  return projectFrom(directory, written, await loadCard(join(directory, "agent.json")));
}

/** The project whose config has the keys `written`. */
export function projectFrom(directory: string, written: unknown, card: Project["card"]): Project {
  const config = checked(configSchema, written, join(directory, "config.yaml"));
  const { endpoint: _endpoint, model, ...rest } = Object(written);
  const folder = basename(resolve(directory));
  const models = config.model.name ? config.model : { ...MODEL_VARIABLES, ...config.model };
  const used = variablesIn(JSON.stringify([{ ...model, name: "", provider: "" }, rest]));
  return {
    directory,
    folder,
    name: serviceName(folder, `The folder ${folder}`),
    card,
    config: { ...config, model: models },
    variables: [...new Set([...used, ...modelVariables(models)])],
  };
}
