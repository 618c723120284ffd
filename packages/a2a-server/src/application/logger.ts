import type { Environment, Logger } from "@bradk/core";
import { findSecrets, invalidConfig, Redactor } from "@bradk/core/runtime";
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

/** An error as the log would show it, for when there may be no logger. */
export function errorWithoutSecrets(error: unknown, env: Environment): string {
  return new Redactor(findSecrets(env)).text(errorForPeople(describeError(error)));
}

/** A pino logger that is readable on a terminal and JSON elsewhere. `redact` cleans each finished line. */
export async function createLogger(env: Environment, redact = (line: string) => line): Promise<Logger> {
  const written = env.LOG_LEVEL?.trim().toLowerCase() || "info";
  const level = PYTHON_LEVELS.get(written) ?? written;
  if (level !== "silent" && !Object.hasOwn(levels.values, level)) {
    throw invalidConfig(`LOG_LEVEL is "${written}". Use one of: ${Object.keys(levels.values).join(", ")}, silent.`);
  }
  const options = { level, base: undefined, serializers: { err: describeError }, hooks: { streamWrite: redact } };
  if (!process.stdout.isTTY) return pino<never>(options);
  const { default: pretty } = await import("pino-pretty");
  return pino<never>(options, pretty({ sync: true, singleLine: true, customPrettifiers: { err: errorForPeople } }));
}
