import { setupScope } from "@bradk/core/calls";
import { type ChatModelClientConfigFields, KEY_VARIABLES, type ModelProvider } from "./config-fields.js";
import { fail } from "./field-checks.js";

/** Where model settings are read from. Inside a graph's `setup`, the defaults are the agent's own. */
export interface ModelSources {
  /** Default: the agent's environment, else `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The `model` section of config.yaml, which the environment overrides. */
  model?: ModelSection & { fallbacks?: readonly (ModelSection & { name: string })[] };
}

/** A model as config.yaml describes it. */
export interface ModelSection
  extends Omit<ChatModelClientConfigFields, "provider" | "model" | "clientName" | "timeoutMs" | "fallbacks"> {
  provider?: string;
  name?: string;
  /** In seconds. */
  timeout?: number;
}

function variable(name: string, env: ModelSources["env"] = setupScope()?.env ?? process.env): string | undefined {
  return env[name]?.trim() || undefined;
}

/** The provider's key, from the first of its variables that is set. */
export function readKey(provider: ModelProvider, env?: ModelSources["env"]): string | undefined {
  return KEY_VARIABLES[provider].map((name) => variable(name, env)).find(Boolean);
}

/** The address in the provider's own variable, for one that has no address of its own. */
export function readEndpoint(provider: ModelProvider, env?: ModelSources["env"]): string | undefined {
  return provider === "azure" ? variable("AZURE_OPENAI_ENDPOINT", env) : undefined;
}

function readBaseUrl(env: ModelSources["env"]): string | undefined {
  const url = variable("BASE_URL", env);
  // Vitest sets BASE_URL=/ in every test process, for Vite's own purposes.
  return url === "/" ? undefined : url;
}

/** The model's name as written, with any provider prefix. */
export function readModelName({ env, model = setupScope()?.model }: ModelSources): string | undefined {
  return variable("MODEL", env) ?? (model?.name?.trim() || undefined);
}

/** Merges the environment over config.yaml. */
export function readFields({ env, model = setupScope()?.model }: ModelSources): ChatModelClientConfigFields {
  const written = readModelName({ env, model });
  if (!written)
    fail("No model is configured. Set MODEL, as in MODEL=openai:gpt-4.1-mini, or model.name in config.yaml.");
  const envProvider = variable("MODEL_PROVIDER", env)?.toLowerCase();
  const fileProvider = model?.provider?.trim().toLowerCase() || undefined;
  const file = model?.name ? splitName(model.name.trim(), fileProvider) : { provider: fileProvider, name: written };
  const chosen = variable("MODEL", env) ? splitName(written, envProvider) : { ...file, provider: envProvider };
  const provider = toProvider(chosen.provider ?? file.provider, written);
  // The file's address and tuning belong to the file's provider: another provider's key must not be sent there.
  const isFilesProvider = file.provider === undefined || file.provider === provider;
  const { timeout, maxRetries, fallbacks = [] } = model ?? {};
  const section = { ...(isFilesProvider && model), timeout, maxRetries };
  const main = fieldsOf({ ...section, baseUrl: readBaseUrl(env) ?? section.baseUrl }, provider, chosen.name, env);
  const others = fallbacks.flatMap((fallback) => {
    const named = splitName(fallback.name.trim(), fallback.provider?.trim().toLowerCase());
    if (named.provider === undefined && !isFilesProvider) return [];
    // One that names neither a provider nor an address is another model on the same server.
    const server = { baseUrl: main.baseUrl, apiKey: main.apiKey, headers: main.headers, tls: main.tls };
    const own = { ...(named.provider === undefined && !fallback.baseUrl && server), timeout, maxRetries, ...fallback };
    return fieldsOf(own, toProvider(named.provider ?? provider, fallback.name), named.name, env);
  });
  return { ...main, fallbacks: others };
}

function fieldsOf(section: ModelSection, provider: ModelProvider, model: string, env: ModelSources["env"]) {
  const { name: _name, timeout, ...fields } = section;
  return {
    ...fields,
    provider,
    model,
    baseUrl: fields.baseUrl ?? readEndpoint(provider, env),
    apiKey: fields.apiKey ?? readKey(provider, env) ?? "",
    timeoutMs: timeout === undefined ? undefined : timeout * 1000,
  };
}

/** Splits `provider:name`. Only a known provider counts as a prefix, because Ollama's names hold colons too. */
function splitName(written: string, provider: string | undefined): { provider?: string; name: string } {
  const colon = written.indexOf(":");
  const prefix = written.slice(0, Math.max(colon, 0)).toLowerCase();
  if (!isProvider(prefix) || (provider === "ollama" && prefix !== provider)) return { provider, name: written };
  if (provider !== undefined && provider !== prefix) {
    fail(
      `The model "${written}" names the provider ${prefix}, but the provider is set to ${provider}. Remove one of them.`,
    );
  }
  return { provider: prefix, name: written.slice(colon + 1) };
}

function isProvider(name: string): name is ModelProvider {
  return Object.hasOwn(KEY_VARIABLES, name);
}

/** Checks a provider's name. */
export function toProvider(name: string | undefined, model: string): ModelProvider {
  if (name !== undefined && isProvider(name)) return name;
  const cause = name ? `The model provider "${name}" is unknown.` : `The model "${model}" names no known provider.`;
  const known = Object.keys(KEY_VARIABLES).join(", ");
  fail(
    `${cause} Set MODEL_PROVIDER, or write MODEL=provider:name, with one of: ${known}. ` +
      "For any OpenAI-compatible server, use openai with BASE_URL.",
  );
}
