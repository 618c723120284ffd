import type { A2AArtifact, A2ATaskMessage } from "@bradk/a2a-client";
import type { Bill, Part } from "@bradk/core";
import type { Activity } from "../../src/activity.js";
import type { PageUpdate } from "../../src/dev/page-api.js";

/** An activity from its start to its end, which it lacks while it runs. */
export type Span = Omit<Activity, "phase"> & { end?: number };

/** All that the page knows of one task. */
export interface Task {
  /** The page's own name for it, which it has before the agent has given it an id. */
  key: string;
  id?: string;
  contextId: string;
  state: PageUpdate["state"];
  /** Orders the tasks. */
  at: number;
  messages: A2ATaskMessage[];
  /** The status texts while it worked. */
  progress: string[];
  artifacts: A2AArtifact[];
  /** What it said as it ended. */
  closing?: Part[];
  errorCode?: string;
  question?: PageUpdate["question"];
  /** The last answer from a form, to fill it in again if the agent does not take it. */
  answered?: { questionId?: string; value: unknown };
  /** An agent that reports only what each event cost does not count its tool calls. */
  bill?: Omit<Bill, "toolCalls"> & { toolCalls?: number };
  spans: Span[];
  events: unknown[];
  /** What went wrong between the page and the agent. */
  problem?: string;
  /** A reply that met that problem. Only the agent's history can say whether it counted. */
  unconfirmed?: A2ATaskMessage;
}

/** Older raw events are dropped. */
export const MAX_EVENTS = 1000;

export const isRunning = ({ state }: Task) => state === "working";
export const isWaiting = ({ state }: Task) => state === "input-required" || state === "auth-required";
export const textOf = (parts: Part[] = []) => parts.map((part) => (part.kind === "text" ? part.text : "")).join("");

export function newTask(contextId: string): Task {
  const empty = { messages: [], progress: [], artifacts: [], spans: [], events: [] };
  return { key: crypto.randomUUID(), contextId, state: "working", at: Date.now(), ...empty };
}

/** Takes a reply that the agent did not confirm back out of the conversation. `asking` is the task before it. */
export function withoutReply(task: Task, { messages, state, question }: Task, why: string): Task {
  const problem = `The agent did not confirm this reply. ${why}`;
  return { ...task, messages, state, question, problem, unconfirmed: task.messages.at(-1) };
}

function artifactsAfter({ artifacts: known }: Task, { inspection, chunk }: PageUpdate): A2AArtifact[] {
  const { artifacts, history } = inspection ?? {};
  if (artifacts) {
    // Only a whole task is sure to include those from before a question.
    const earlier = history ? [] : known;
    return [...new Map([...earlier, ...artifacts].map((artifact) => [artifact.id, artifact])).values()];
  }
  const last = known.at(-1);
  return chunk && last ? known.with(-1, { ...last, text: last.text + chunk.text }) : known;
}

function spansAfter(spans: Span[], activity: Activity | undefined): Span[] {
  if (!activity) return spans;
  if (activity.phase === "start") return [...spans, activity];
  const { at: end, output, error, paused } = activity;
  return spans.map((span) => (span.id === activity.id ? { ...span, end, output, error, paused } : span));
}

function billAfter({ bill }: Task, { bill: whole, usage, inspection }: PageUpdate): Task["bill"] {
  // A whole task repeats what its events have reported.
  if (whole || !usage || (inspection?.history && bill)) return whole ?? bill;
  const total = { ...usage };
  for (const key of ["inputTokens", "outputTokens", "totalTokens", "inferenceTime"] as const)
    total[key] += bill?.total[key] ?? 0;
  return { total, byAgent: {}, byModel: {} };
}

/** The task once `update` has happened. */
export function updated(task: Task, update: PageUpdate): Task {
  const { event, history, message: status } = update.inspection ?? {};
  const next: Task = {
    ...task,
    id: update.taskId,
    contextId: update.contextId || task.contextId,
    state: update.state,
    artifacts: artifactsAfter(task, update),
    spans: spansAfter(task.spans, update.activity),
    bill: billAfter(task, update),
    events: event ? [...task.events.slice(1 - MAX_EVENTS), event] : task.events,
    unconfirmed: undefined,
  };
  // The history is taken only if it has a reply that this page did not send: some agents put all their progress in it.
  const replies = (messages: A2ATaskMessage[]) => messages.filter(({ role }) => role === "user").length;
  if (history && replies(history) > replies(task.messages)) next.messages = history;

  next.question = isWaiting(next) ? (update.question ?? {}) : undefined;
  if (isRunning(next)) {
    if (update.text && update.text !== task.progress.at(-1)) next.progress = [...task.progress, update.text];
  } else if (isWaiting(next)) {
    const last = next.messages.at(-1);
    const isShown = last?.role === "agent" && textOf(last.parts) === textOf(status?.parts);
    if (status && !isShown) next.messages = [...next.messages, status];
  } else {
    next.messages = next.messages.filter(({ id, role }) => role === "user" || id !== status?.id);
    next.closing = status?.parts;
    next.errorCode = update.errorCode;
  }
  return next;
}
