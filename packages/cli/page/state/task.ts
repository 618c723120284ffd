import type { Activity, Bill, ChatMessage, Piece, Question, Update } from "../../src/dev/page-api.js";

/** An activity from its start to its end, which it lacks while it runs. */
export type Span = Omit<Activity, "phase"> & { end?: number };

/** All that the page knows of one task. */
export interface Task {
  /** The page's own name for it, which it has before the agent has given it an id. */
  key: string;
  id?: string;
  contextId: string;
  state: string;
  /** Orders the tasks. */
  at: number;
  messages: ChatMessage[];
  /** The status texts while it worked. */
  progress: string[];
  artifacts: { id: string; parts: Piece[] }[];
  /** What it said as it ended. */
  closing?: Piece[];
  errorCode?: string;
  question?: Question;
  /** The last answer from a form, to fill it in again if the agent does not take it. */
  answered?: { questionId?: string; value: unknown };
  bill?: Bill;
  spans: Span[];
  events: unknown[];
  /** What went wrong between the page and the agent. */
  problem?: string;
  /** A reply that met that problem. Only the agent's history can say whether it counted. */
  unconfirmed?: ChatMessage;
}

/** Older raw events are dropped. */
export const MAX_EVENTS = 1000;

export const isRunning = ({ state }: Task) => state === "submitted" || state === "working";
export const isWaiting = ({ state }: Task) => state === "input-required" || state === "auth-required";
export const textOf = (parts: Piece[] = []) => parts.map((part) => (part.kind === "text" ? part.text : "")).join("");

export function newTask(contextId: string): Task {
  const empty = { messages: [], progress: [], artifacts: [], spans: [], events: [] };
  return { key: crypto.randomUUID(), contextId, state: "submitted", at: Date.now(), ...empty };
}

/** Takes a reply that the agent did not confirm back out of the conversation. `asking` is the task before it. */
export function withoutReply(task: Task, { messages, state, question }: Task, why: string): Task {
  const problem = `The agent did not confirm this reply. ${why}`;
  return { ...task, messages, state, question, problem, unconfirmed: task.messages.at(-1) };
}

/** Text that arrives in chunks is one piece, so that Markdown can span them. */
function joined(parts: Piece[], part: Piece): Piece[] {
  const last = parts.at(-1);
  const isMore = last?.kind === "text" && part.kind === "text";
  return isMore ? parts.with(-1, { kind: "text", text: last.text + part.text }) : [...parts, part];
}

function artifactsAfter(task: Task, update: Update): Task["artifacts"] {
  const artifacts = new Map(update.history ? [] : task.artifacts.map(({ id, parts }) => [id, parts]));
  for (const { id, parts, append } of update.artifacts ?? []) {
    artifacts.set(id, parts.reduce(joined, (append && artifacts.get(id)) || []));
  }
  return Array.from(artifacts, ([id, parts]) => ({ id, parts }));
}

function spansAfter(spans: Span[], activity: Activity | undefined): Span[] {
  if (!activity) return spans;
  if (activity.phase === "start") return [...spans, activity];
  const { at: end, output, error, paused } = activity;
  return spans.map((span) => (span.id === activity.id ? { ...span, end, output, error, paused } : span));
}

function billAfter({ bill }: Task, { bill: whole, spent, history }: Update): Bill | undefined {
  // A whole task repeats what its events have reported.
  if (whole || !spent || (history && bill)) return whole ?? bill;
  const total = { ...spent };
  for (const key of ["inputTokens", "outputTokens", "totalTokens", "inferenceTime"] as const)
    total[key] += bill?.total[key] ?? 0;
  return { total, byAgent: {}, byModel: {} };
}

/** The task once `update` has happened. */
export function updated(task: Task, update: Update): Task {
  const next: Task = {
    ...task,
    id: update.taskId,
    contextId: update.contextId || task.contextId,
    state: update.state ?? task.state,
    artifacts: artifactsAfter(task, update),
    spans: spansAfter(task.spans, update.activity),
    bill: billAfter(task, update),
    events: update.raw ? [...task.events.slice(1 - MAX_EVENTS), update.raw] : task.events,
    unconfirmed: undefined,
  };
  // The history is taken only if it has a reply that this page did not send: some agents put all their progress in it.
  const replies = (messages: ChatMessage[]) => messages.filter(({ role }) => role === "user").length;
  if (update.history && replies(update.history) > replies(task.messages)) next.messages = update.history;
  if (!update.state) return next;

  const { status } = update;
  const text = textOf(status?.parts);
  next.question = isWaiting(next) ? (update.question ?? {}) : undefined;
  if (isRunning(next)) {
    if (text && text !== task.progress.at(-1)) next.progress = [...task.progress, text];
  } else if (isWaiting(next)) {
    const last = next.messages.at(-1);
    if (status && !(last?.role === "agent" && textOf(last.parts) === text)) next.messages = [...next.messages, status];
  } else {
    next.messages = next.messages.filter(({ id, role }) => role === "user" || id !== status?.id);
    next.closing = status?.parts;
    next.errorCode = update.errorCode;
  }
  return next;
}
