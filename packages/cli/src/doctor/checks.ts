import { existsSync } from "node:fs";
import { join } from "node:path";
import { checkDataFile, openStore, storePlace, tryServing } from "@bradk/a2a-server/startup";
import { type AgentConfig, BradkError } from "@bradk/core";
import { nearPath } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import type { Verdict } from "./finding.js";

/**
 * Runs a check whose outcome depends on an `authenticate` hook, which only the project's code can give. A fault that
 * such a hook would fix is a warning where there is code, since the doctor does not load it.
 */
export async function unlessCodeAuthenticates(
  hasCode: boolean,
  check: (authenticate?: () => undefined) => Promise<Verdict>,
): Promise<Verdict> {
  try {
    return await check();
  } catch (error) {
    if (!hasCode) throw error;
    await check(() => undefined);
    const message = `Unless the code gives an authenticate hook, the start fails. ${messageOf(error)}`;
    return { status: "warn", message };
  }
}

/** Checks the log level, tracing, the address, the auth settings and the port. */
export async function checkServer(config: AgentConfig, authenticate?: () => undefined): Promise<Verdict> {
  try {
    const { url, openToAnyone } = await tryServing(config, authenticate);
    if (!openToAnyone) return url;
    return { status: "warn", message: `${url} is open to anyone who can reach it, as auth is none.` };
  } catch (error) {
    if (!BradkError.is(error, "listen_failed") || Reflect.get(Object(error.cause), "code") !== "EADDRINUSE")
      throw error;
    return { status: "warn", message: `${error.message} If that is this agent, all is well.` };
  }
}

/** Fetches the keys that check callers' tokens, which the agent itself does only when a token arrives. */
export async function checkSigningKeys(jwksUrl: string): Promise<Verdict> {
  const { origin } = new URL(jwksUrl);
  const response = await fetch(jwksUrl, { redirect: "manual", signal: AbortSignal.timeout(5000) }).catch(() => {});
  const keys: unknown = response?.ok && Reflect.get(Object(await response.json().catch(() => {})), "keys");
  if (Array.isArray(keys) && keys.length > 0) return `${origin} serves the signing keys`;
  const cause = response ? `answered HTTP ${response.status} with no keys` : "did not answer";
  return { status: "fail", message: `${origin} ${cause}. Check auth.jwt.jwks-url.` };
}

/** Checks the model's settings and, if `call` is set, asks it and each fallback for one word. */
export async function checkModel(config: AgentConfig, directory: string, call: boolean): Promise<Verdict> {
  const sources = { env: config.env, model: config.settings.model };
  const mayHaveCode = config.settings.instructions === undefined && existsSync(join(directory, "package.json"));
  if (mayHaveCode && !ChatModelClientConfig.isConfigured(sources)) {
    const fix = "Unless the code brings its own, set MODEL, as in MODEL=openai:gpt-4.1-mini.";
    return { status: "warn", message: `No model is configured. ${fix}` };
  }
  const chatModelConfig = ChatModelClientConfig.fromEnv(sources);
  const models = [chatModelConfig, ...chatModelConfig.fallbacks];
  const name = models.map(({ provider, model }) => `${provider}:${model}`).join(", then ");
  if (!call) return { status: "skipped", message: `${name} is configured, and was not called` };
  // Each on its own, since a fallback would hide the first model's fault, and is otherwise tried only in an outage.
  for (const each of models) {
    const client = new ChatModelClient({ chatModelConfig: each, fallbacks: [], maxRetries: 0 });
    await client.invoke("Reply with the word OK.").catch((error) => {
      if (!BradkError.is(error) || each === chatModelConfig) throw error;
      throw new BradkError(error.code, `The fallback ${each.model} failed. ${error.message}`, { cause: error.cause });
    });
  }
  return `${name} answers`;
}

/** Opens the store and probes it. It takes no work and reads no task, so an agent that uses the store goes on. */
export async function checkStore(config: AgentConfig, directory: string, agent: string | undefined): Promise<Verdict> {
  const context = { agent: agent ?? "", directory, byDefault: "sqlite" } as const;
  const { type, dataFile } = storePlace(config, context);
  if (agent === undefined && (dataFile || (type === "postgres" && !config.settings.persistence.schema))) {
    const message = `The ${dataFile ? "file" : "schema"} is named after the card. Fix that first.`;
    return { status: "skipped", message };
  }
  // It is left for the agent to make, which may run as another user.
  if (dataFile && !existsSync(dataFile)) {
    checkDataFile(dataFile);
    return `sqlite can be written to, at ${nearPath(dataFile)}`;
  }
  try {
    const store = await openStore(config, context);
    await store.ping().finally(() => store.close());
    if (!store.durable) return "memory: tasks do not outlive the process";
    return `${type} can be written to${dataFile ? `, at ${nearPath(dataFile)}` : ""}`;
  } catch (error) {
    if (!BradkError.is(error, "store_locked")) throw error;
    return { status: "warn", message: `${error.message} If that is this agent, all is well.` };
  }
}
