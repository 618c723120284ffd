// What bradk's own packages need from the running task, beyond `currentRun()`. Each does nothing outside a run.
import { randomUUID } from "node:crypto";
import { digest } from "../digest.js";
import { findSecrets } from "../secrets/find-secrets.js";
import { Redactor } from "../secrets/redactor.js";
import { activeRun, requireRun } from "./current-run.js";
import type { ContextTrimmed } from "./events.js";
import { REMEMBERED } from "./journal.js";
import { NOT_RUN } from "./timeline.js";

/** Resolves when the budget allows another call; rejects when it has run out or the run was stopped. */
export async function admit(call: "model" | "tool"): Promise<void> {
  await activeRun()?.run.budget.admit(call);
}

/** Shows the caller what `toTaskResult` makes of a state that a node has not returned yet. */
export function previewState(state: object): void {
  const run = activeRun()?.run;
  run?.output.status(run.agent.program.statusOf({ ...state }));
}

/** Makes the conversation's next turn start with this state field as this turn leaves it. */
export function rememberField(field: string): void {
  const journal = activeRun()?.run.journal;
  const fields = journal?.readPlain<string[]>(REMEMBERED)?.value ?? [];
  if (!fields.includes(field)) journal?.note(REMEMBERED, [...fields, field]);
}

/** Lets the task's caller know that a model was not shown the whole conversation. */
export function noteTrimmed({ droppedMessages, shortenedResults }: ContextTrimmed): void {
  const run = activeRun()?.run;
  if (!run) return;
  run.contextTrimmed = {
    droppedMessages: Math.max(droppedMessages, run.contextTrimmed?.droppedMessages ?? 0),
    shortenedResults: Math.max(shortenedResults, run.contextTrimmed?.shortenedResults ?? 0),
  };
}

/** The most characters of a tool's result that a model is given, or undefined outside a run. */
export function toolResultLimit(): number | undefined {
  return activeRun()?.run.agent.settings.limits.maxToolResultChars;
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
  const headers = { ...run.job.traceHeaders?.(activityId ?? run.output.activityAt(config)) };
  const { credential } = run.job;
  if (!target.forwardCredential || credential === undefined) return headers;
  return credential === null ? pauseForCredential(`call ${target.name}`) : { ...headers, authorization: credential };
}

/** Makes the task wait for any message of its caller's, which brings the credential that it needs to do `what`. */
export function pauseForCredential(what: string): never {
  const { run, config } = requireRun("Using the caller's credential");
  const key = digest(run.task.id, "credential", run.task.pause?.key);
  const text = `This task needs your credential again to ${what}. Send it any message to go on.`;
  return run.questions.pause(config, { question: { id: key, text }, via: "credential", key });
}

/** Gives the timeline a call that a model made and that is not run, with the reason that the model is told. */
export function noteSkippedCall({ name, args }: { name: string; args: unknown }, message: string): void {
  const active = activeRun();
  if (!active) return;
  const { timeline } = active.run;
  const parent = timeline.parentAt(active.config);
  timeline.end(randomUUID(), {
    kind: "tool",
    name,
    parent,
    start: Date.now(),
    status: "failed",
    input: args,
    reason: NOT_RUN,
    error: { message },
  });
}

/** Says that the calls which come next are those of another reply of the model's. */
export function beginToolRound(): void {
  const active = activeRun();
  active?.run.actions.forgetProblems(active.config);
}

/** Removes the agent's secrets and the caller's credential. Outside a run, it knows those of the environment. */
export function redactorOf(): Redactor {
  return activeRun()?.run.redactor() ?? new Redactor(findSecrets({}));
}
