// A remote task that sleeps is not followed. The run pauses too, and is woken once that task has moved on.
import { BradkError, messageOf } from "../errors.js";
import { type AgentWait, type AwaitedEvent, nextCheck, type Wait } from "../questions/wait.js";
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

type Seen = Pick<RemoteUpdate, "state" | "question" | "waiting">;

/** The wait for a remote task that was last seen like this; with nothing, for one whose agent is down. */
function agentWait({ agent, source, taskId }: RemoteTaskOfRun, last?: Seen): AgentWait {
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
  const passed = await passAwaited(remote, last?.waiting?.events);
  if (passed === true) return undefined;
  remote.run.budget.keepAside(remote.source, () => takeShareBack(remote));
  return waitsOn(remote, passed === false ? last : undefined);
}

/** As `waitsForSleeper`, for a remote task whose question the run relays. */
export async function waitsForAsker(remote: RemoteTaskOfRun, last: Seen): Promise<Wait[]> {
  // A replay comes by earlier questions too, and the task may no longer wait for what it did then.
  const awaited = remote.run.task.pause?.waits?.flatMap((wait) => (wait.kind === "event" ? wait.name : []));
  const passed = await passAwaited(
    remote,
    last.waiting?.events?.filter(({ name }) => awaited?.includes(name)),
  );
  return waitsOn(remote, passed === undefined ? { ...last, waiting: undefined } : last);
}

function waitsOn(remote: RemoteTaskOfRun, last: Seen | undefined): Wait[] {
  return [
    agentWait(remote, last),
    ...(last?.waiting?.events ?? []).map((event) => ({ kind: "event" as const, ...event })),
  ];
}

/** Whether one of these events was passed on. Undefined if the agent could not be reached. */
async function passAwaited(remote: RemoteTaskOfRun, events: AwaitedEvent[] = []): Promise<boolean | undefined> {
  const { run, agent } = remote;
  if (events.length === 0) return false;
  return passEvent(remote, (event) => events.some(({ name }) => name === event.name)).catch((error) => {
    run.control.signal.throwIfAborted();
    run.job.logger.warn({ dependency: agent.name }, `An event could not be passed on yet: ${messageOf(error)}`);
    return undefined;
  });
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
    const refusal = await (await agent.connect())
      .sendEvent?.(taskId, { name, data, key: id }, request)
      .catch((error) => {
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
