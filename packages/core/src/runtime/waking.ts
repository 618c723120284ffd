// When a paused task goes on without a reply.
import { randomUUID } from "node:crypto";
import { BradkError } from "../errors.js";
import { misfitOf } from "../questions/reply.js";
import type { AgentWait, Wait } from "../questions/wait.js";
import { type Task, type TaskPause, waitsOf, withStatus } from "../run/task.js";
import { isFinal } from "../store/store.js";

/** When a wait is over, or, for one on an agent, when that is next looked at. */
function timeOf(wait: Wait, { events }: Task): number {
  if (wait.kind === "agent") return wait.checkAt;
  const event = wait.kind === "event" ? events?.find(({ name }) => name === wait.name) : undefined;
  return Math.min(event?.at ?? Infinity, wait.until ?? Infinity);
}

/** See `StoredTask.wakeAt`. */
export function wakeTimeOf(task: Task): number | undefined {
  const time = Math.min(...waitsOf(task).map((wait) => timeOf(wait, task)));
  return time < Infinity ? Math.ceil(time) : undefined;
}

/** Whether a time or an event that the task waits for has come. */
export const isWaitOver = (task: Task): boolean =>
  waitsOf(task).some((wait) => wait.kind !== "agent" && timeOf(wait, task) <= Date.now());

export const agentWaitsOf = (task: Task): AgentWait[] => waitsOf(task).filter((wait) => wait.kind === "agent");

/** The task, ready to run again. A question that is open is asked again by that run, unless it was a worker's. */
export function woken(task: Task, by: TaskPause["woken"]): Task {
  return { ...withStatus(task, "working", "Working…"), pause: task.pause && { ...task.pause, woken: by }, attempts: 0 };
}

/** The task with an event kept for it, and woken if it waits for that. It throws if the event cannot be taken. */
export function withEvent(task: Task, name: string, data: unknown, maxPending: number): Task {
  const { state, ending, events = [] } = task;
  if (isFinal(state) || ending)
    throw new BradkError("not_waiting", `The task is ${ending?.state ?? state}, and takes no more events.`);
  const awaited = waitsOf(task).find((wait) => wait.kind === "event" && wait.name === name);
  const problem = awaited?.kind === "event" && misfitOf(awaited.schema, data);
  if (problem) throw new BradkError("invalid_input", `That event does not fit${problem}`);
  if (events.length >= maxPending && !awaited) {
    const limit = `max-pending-events is ${maxPending}`;
    throw new BradkError("not_waiting", `The task holds too many events that it has not taken (${limit}).`);
  }
  const next = { ...task, events: [...events, { id: randomUUID(), name, at: Date.now(), data }] };
  return awaited ? woken(next, "wait") : next;
}
