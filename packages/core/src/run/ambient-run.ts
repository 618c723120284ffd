// What bradk's own packages need from the running task, beyond `currentRun()`. Each does nothing outside a run.
import { digest } from "../digest.js";
import { activeRun, requireRun } from "./current-run.js";
import type { ContextTrimmed } from "./events.js";

/** Resolves when the budget allows another call; rejects when it has run out or the run was stopped. */
export async function admit(call: "model" | "tool"): Promise<void> {
  await activeRun()?.run.admit(call);
}

/** Shows the caller what `toTaskResult` makes of a state that a node has not returned yet. */
export function previewState(state: object): void {
  activeRun()?.run.preview(state);
}

/** Makes the conversation's next turn start with this state field as this turn leaves it. */
export function rememberField(field: string): void {
  activeRun()?.run.remember(field);
}

/** Lets the task's caller know that a model was not shown the whole conversation. */
export function noteTrimmed(trimmed: ContextTrimmed): void {
  activeRun()?.run.noteTrimmed(trimmed);
}

/** The most characters of a tool's result that a model is given, or undefined outside a run. */
export function toolResultLimit(): number | undefined {
  return activeRun()?.run.settings.limits.maxToolResultChars;
}

/**
 * The headers for a request that the running task makes to `target`: the trace, and the caller's credential if the
 * target is to have it. Credentials are never stored, so a recovered task pauses here as `auth-required`.
 * `activityId` is the call that the trace goes on from, where the ambient config does not show it.
 */
export function outboundHeaders(
  target: { name: string; forwardCredential?: boolean },
  activityId?: string,
): Record<string, string> {
  const active = activeRun();
  if (!active) return {};
  const { run, config } = active;
  const headers = { ...run.job.traceHeaders?.(activityId ?? run.observer.activityAt(config)) };
  const { credential } = run.job;
  if (!target.forwardCredential || credential === undefined) return headers;
  return credential === null ? pauseForCredential(`call ${target.name}`) : { ...headers, authorization: credential };
}

/** Makes the task wait for any message of its caller's, which brings the credential that it needs to do `what`. */
export function pauseForCredential(what: string): never {
  const { run, config } = requireRun("Using the caller's credential");
  const key = digest(run.job.taskId, "credential", run.job.resume?.pause.key);
  const text = `This task needs your credential again to ${what}. Send it any message to go on.`;
  return run.questions.pause(config, { question: { id: key, text }, via: "credential", key });
}

/** Says that the calls which come next are those of another reply of the model's. */
export function beginToolRound(): void {
  const active = activeRun();
  active?.run.actions.forgetSetbacks(active.config);
}
