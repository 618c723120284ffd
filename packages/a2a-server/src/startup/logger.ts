import { BradkError, type Environment, type Logger, type Settings } from "@bradk/core";
import { levels, pino } from "pino";

const PYTHON_LEVELS = new Map([
  ["warning", "warn"],
  ["critical", "fatal"],
]);

/** Only these fields: an HTTP client's error may hold the whole request, headers and all. */
function describeError(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error)) return error === undefined ? undefined : { message: String(error) };
  const { name, message, stack, cause } = error;
  const inner = cause ?? (error instanceof AggregateError ? error.errors[0] : undefined);
  return {
    type: name,
    code: Reflect.get(error, "code"),
    message,
    stack,
    cause: depth < 5 ? describeError(inner, depth + 1) : undefined,
  };
}

/** A described error and its causes, without the frames of Node and of libraries. */
function errorForPeople(error: unknown): string {
  const { stack, message, cause } = Object(error);
  const lines = String(stack?.includes(message) ? stack : (message ?? error)).split("\n");
  const own = lines.filter((line) => !/^\s+at .*(?:node_modules|\bnode:|\(<anonymous>\))/.test(line)).join("\n");
  return cause ? `${own}\ncaused by ${errorForPeople(cause)}` : own;
}

/** The values that must never be logged: keys in the environment, and tokens, headers and passwords in the config. */
export function secretsIn(env: Environment, settings?: Settings): string[] {
  const variables = [env, ...(settings?.mcpServers.map((server) => server.env) ?? [])].flatMap((set) =>
    Object.entries(set),
  );
  const models = settings?.model ? [settings.model, ...(settings.model.fallbacks ?? [])] : [];
  const targets = [
    ...models.map(({ apiKey, headers }) => ({ headers: { ...headers, apiKey } })),
    ...(settings?.remoteAgents ?? []),
    ...(settings?.mcpServers ?? []),
    ...(settings?.telemetry ? [settings.telemetry] : []),
  ];
  const headers = targets.flatMap((target) => Object.entries(target.headers));
  return [
    ...[...variables, ...headers].flatMap(([name, value]) =>
      /key|token|secret|passw|auth|cookie|credential|[_-](pass|pwd|pat)$/i.test(name) && value ? [value] : [],
    ),
    ...Object.values(settings?.auth?.tokens ?? {}),
  ].filter((secret) => secret.length >= 8);
}

function redacted(text: string, secrets: Iterable<string>): string {
  let clean = text
    .replace(/\b(Bearer|Basic) [\w.~+/=-]{8,}/g, "$1 [redacted]")
    .replace(/(:\/\/[^\s:/@"]*:)[^\s/@"]+@/g, "$1[redacted]@");
  for (const secret of secrets) clean = clean.replaceAll(JSON.stringify(secret).slice(1, -1), "[redacted]");
  return clean;
}

/** An error as the log would show it, for when there may be no logger. */
export function errorWithoutSecrets(error: unknown, env: Environment): string {
  // As JSON, which is the form that secrets are looked for in.
  const text = JSON.stringify(errorForPeople(describeError(error)));
  return JSON.parse(redacted(text, secretsIn(env)));
}

/** A pino logger that is readable on a terminal and JSON elsewhere. `secrets` may be added to later. */
export async function createLogger(env: Environment, secrets: Set<string>): Promise<Logger> {
  const written = env.LOG_LEVEL?.trim().toLowerCase() || "info";
  const level = PYTHON_LEVELS.get(written) ?? written;
  if (level !== "silent" && !Object.hasOwn(levels.values, level)) {
    throw new BradkError(
      "invalid_config",
      `LOG_LEVEL is "${written}". Use one of: ${Object.keys(levels.values).join(", ")}, silent.`,
    );
  }
  const streamWrite = (line: string) => redacted(line, secrets);
  const options = { level, base: undefined, serializers: { err: describeError }, hooks: { streamWrite } };
  if (!process.stdout.isTTY) return pino<never>(options);
  const { default: pretty } = await import("pino-pretty");
  return pino<never>(options, pretty({ sync: true, singleLine: true, customPrettifiers: { err: errorForPeople } }));
}
