// A remote task that sleeps is not followed. The run pauses too, and is woken once that task has moved on.
import { BradkError, messageOf } from "../errors.js";
import { type AgentWait, nextCheck, type Wait } from "../questions/wait.js";
import type { Run } from "../run/run.js";
import type { PendingEvent } from "../run/task.js";
import { claimEvents } from "../run/waits.js";
import type { RemoteUpdate } from "../team/messages.js";
import type { AgentDependency } from "./dependency.js";
import { markOf, peekRemoteTask, REQUEST_TIMEOUT_MS, recordUpdate } from "./remote-tasks.js";

/** One remote task of a run. */
export interface RemoteTaskOfRun {
  run: Run;
  agent: AgentDependency;
  /** Its key in the ledger. */
  source: string;
  taskId: string;
  headers: Record<string, string>;
}

/** The wait for a remote task that was last seen like this; with nothing, for one whose agent is down. */
export function agentWait(
  { agent, source, taskId }: Pick<RemoteTaskOfRun, "agent" | "source" | "taskId">,
  last?: Pick<RemoteUpdate, "state" | "question" | "waiting">,
): AgentWait {
  const { until, isTimer } = last?.waiting ?? {};
  const seen = last ? markOf(last) : "";
  const wait = {
    kind: "agent",
    agent: agent.settings.name,
    source,
    taskId,
    seen,
    until,
    isTimer,
    since: Date.now(),
  } as const;
  return { ...wait, isAsking: last && last.state !== "working", checkAt: nextCheck(wait, wait.since) };
}

/**
 * Passes on any event that the remote task waits for and ours holds. Returns what the run is to wait for, or undefined
 * if the remote task has had an event, and so is awake.
 */
export async function waitsForSleeper(remote: RemoteTaskOfRun, last?: RemoteUpdate): Promise<Wait[] | undefined> {
  const { run, source } = remote;
  const events = last?.waiting?.events ?? [];
  try {
    if (events.length > 0 && (await passEvent(remote, (event) => events.some(({ name }) => name === event.name))))
      return undefined;
  } catch (error) {
    run.control.signal.throwIfAborted();
    run.job.logger.warn({ dependency: remote.agent.name }, `An event could not be passed on yet: ${messageOf(error)}`);
    return waitsForSleeper(remote);
  }
  run.budget.keepAside(source, () => takeShareBack(remote));
  return [agentWait(remote, last), ...events.map((event) => ({ kind: "event" as const, ...event }))];
}

const passingKey = (source: string) => `passing to ${source}`;

/** Sends again an event that may have arrived just before a crash. Left here, it would be taken a second time. */
export async function finishPassing(remote: RemoteTaskOfRun): Promise<void> {
  const id = remote.run.journal.readPlain<string>(passingKey(remote.source))?.value;
  if (id !== undefined) await passEvent(remote, (event) => event.id === id);
}

async function passEvent(
  { run, agent, source, taskId, headers }: RemoteTaskOfRun,
  isWanted: (event: PendingEvent) => boolean,
) {
  for await (const { id, name, data } of claimEvents(run, isWanted)) {
    await run.journal.writePlain(passingKey(source), id);
    const request = { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
    const refusal = await agent.connection?.sendEvent?.(taskId, { name, data, key: id }, request).catch((error) => {
      if (BradkError.is(error, "invalid_input") || BradkError.is(error, "not_waiting")) return error;
      throw error;
    });
    run.journal.remove(passingKey(source));
    await run.removeEvent(id);
    if (!refusal) return true;
    run.job.logger.warn({ event: name }, `An event was dropped, because ${agent.name} refused it: ${refusal.message}`);
  }
  return false;
}

/** The remote task has to ask for more when it wakes. What it has spent by now is read afterwards. */
async function takeShareBack({ run, agent, source, taskId, headers }: RemoteTaskOfRun): Promise<void> {
  const request = { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
  await (await agent.connect()).grant?.(taskId, run.budget.spentOfShare(source), request);
  const last = await peekRemoteTask(agent, taskId, headers);
  if (last) recordUpdate(run, source, agent.name, last);
}
