import type { Part } from "@bradk/core";
import type { Artifact, PageUpdate, TaskMessage } from "../../../src/playground-api.js";
import { isAsking } from "../../api/wire.js";
import type { ShownBill } from "../../tasks/bill.js";

/** All that the page knows of one task. */
export interface Task {
  /** The page's own name for it, which it has before the agent has given it an id. */
  key: string;
  id?: string;
  contextId: string;
  state: PageUpdate["state"];
  /** Orders the tasks. */
  at: number;
  messages: TaskMessage[];
  /** The status texts while it worked. */
  progress: string[];
  artifacts: Artifact[];
  /** What it said as it ended. */
  closing?: Part[];
  errorCode?: string;
  question?: PageUpdate["question"];
  bill?: ShownBill;
  events: unknown[];
  /** What went wrong between the page and the agent. */
  problem?: string;
  /** Whether only a list has told of it, or of how it now stands. */
  unread?: boolean;
  /** What that list called it. */
  title?: string;
  /** Whether it is to be canceled once it has an id. */
  canceling?: boolean;
}

/** Older raw events are dropped. */
export const MAX_EVENTS = 1000;

export const isRunning = ({ state }: Task) => state === "working";
export const isWaiting = ({ state }: Task) => isAsking(state);
export const textOf = (parts: Part[] = []) => parts.map((part) => (part.kind === "text" ? part.text : "")).join("");

/** What a list calls a task: the text of its first message, or else the data. */
export function titleOf({ messages: [first], title, id }: Task): string | undefined {
  const data = first?.parts.find((part) => part.kind === "data")?.data;
  return (textOf(first?.parts) || JSON.stringify(data))?.slice(0, 200) || title || id;
}

export function newTask(contextId: string): Task {
  const empty = { messages: [], progress: [], artifacts: [], events: [] };
  return { key: crypto.randomUUID(), contextId, state: "working", at: Date.now(), ...empty };
}

function artifactsAfter({ artifacts: known }: Task, { inspection, chunk }: PageUpdate): Artifact[] {
  const { artifacts, history } = inspection ?? {};
  if (artifacts) {
    // Only a whole task is sure to include those from before a question.
    const earlier = history ? [] : known;
    return [...new Map([...earlier, ...artifacts].map((artifact) => [artifact.id, artifact])).values()];
  }
  const last = known.at(-1);
  return chunk && last ? known.with(-1, { ...last, text: last.text + chunk.text }) : known;
}

function billAfter({ bill }: Task, { bill: whole, usage, inspection }: PageUpdate): Task["bill"] {
  // A whole task repeats what its events have reported.
  if (whole || !usage || (inspection?.history && bill)) return whole ?? bill;
  const total = { ...usage };
  for (const key of ["inputTokens", "outputTokens", "totalTokens", "inferenceTime"] as const)
    total[key] += bill?.total[key] ?? 0;
  return { total, byAgent: {}, byModel: {} };
}

const isSnapshot = (event: unknown) => "task" in Object(event);

/** The task once `update` has happened. */
export function updated(task: Task, update: PageUpdate): Task {
  const { event, history, message: status } = update.inspection ?? {};
  // A task that waits is read again and again.
  const isRepeat = history && JSON.stringify(event) === JSON.stringify(task.events.findLast(isSnapshot));
  const next: Task = {
    ...task,
    id: update.taskId,
    contextId: update.contextId || task.contextId,
    state: update.state,
    artifacts: artifactsAfter(task, update),
    bill: billAfter(task, update),
    events: event && !isRepeat ? [...task.events.slice(1 - MAX_EVENTS), event] : task.events,
    problem: undefined,
    unread: task.unread && !history,
  };
  // The history is taken only if it has a reply that this page did not send: some agents put all their progress in it.
  const replies = (messages: TaskMessage[]) => messages.filter(({ role }) => role === "user").length;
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
