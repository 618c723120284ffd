import { ToolMessage } from "@langchain/core/messages";
import { isCommand } from "@langchain/langgraph";
import type { Logger } from "../logger.js";
import { activeRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import type { Environment, Settings } from "../settings/settings.js";
import { findSecrets, piecesOf } from "./find-secrets.js";
import { Redactor } from "./redactor.js";

/** Kept apart from the settings, which a run has and which may be printed. */
const bySettings = new WeakMap<Settings, () => Redactor>();
const byRun = new WeakMap<Run, Redactor>();

/** Notes an agent's secrets. Returns what gives its redactor, which inside a run knows the caller's credential too. */
export function keepSecrets(settings: Settings, env: Environment): () => Redactor {
  let made: Redactor | undefined;
  const configured = () => (made ??= new Redactor(findSecrets(env, settings)));
  bySettings.set(settings, configured);
  return () => {
    const run = activeRun()?.run;
    if (!run) return configured();
    return run.settings === settings ? redactorOf(run) : redactorOf(run).and(findSecrets(env, settings));
  };
}

/** Removes the agent's secrets and the caller's credential. Outside a run, it knows those of the environment. */
export function redactorOf(run: Run | undefined = activeRun()?.run): Redactor {
  const configured = run && bySettings.get(run.settings);
  if (!run || !configured) return new Redactor(findSecrets({}));
  const redactor = byRun.get(run) ?? configured().and(piecesOf(run.job.credential ?? ""));
  byRun.set(run, redactor);
  return redactor;
}

/** Cleans in place the error results in what a tool returned. Any other result is data, and stays as it is. */
export function redactErrorResults(output: unknown, run?: Run): void {
  if (isCommand(output)) {
    for (const message of Object.values(output.update ?? {}).flat(2)) redactErrorResults(message, run);
  }
  if (!ToolMessage.isInstance(output) || output.status !== "error") return;
  const clean = redactorOf(run).value({ content: output.content, artifact: output.artifact });
  // A message is also stored from the fields that it was made with.
  Object.assign(output.lc_kwargs, clean);
  Object.assign(output, clean);
}

/** `logger`, which is never handed a secret. */
export function redactingLogger(logger: Logger, redactor: () => Redactor): Logger {
  const method = (level: "debug" | "info" | "warn" | "error") => (fields: object, message: string) =>
    logger[level](...redactor().value<[object, string]>([fields, message]));
  return {
    debug: method("debug"),
    info: method("info"),
    warn: method("warn"),
    error: method("error"),
    child: (fields) => redactingLogger(logger.child(redactor().value(fields)), redactor),
  };
}
