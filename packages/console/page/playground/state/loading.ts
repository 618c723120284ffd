// Reading the tasks that this page did not start, or has lost sight of.
import { batch, signal } from "@preact/signals";
import { request } from "../../api/request.js";
import type { Paged, TaskSummary } from "../../api/wire.js";
import { status } from "./agent.js";
import { callAgent, problemOf } from "./api.js";
import { follow, isWatched } from "./calls.js";
import { add, anchor, change, composerOf, conversation, select, selected, tasks, updateLink } from "./store.js";
import { isRunning, isWaiting, newTask, type Task, updated } from "./task.js";

/** False for an agent that cannot list its tasks. */
export const listsTasks = signal(true);
/** The token of the first page of tasks that has not been read. */
export const olderTasks = signal<string | undefined>(undefined);

let hasPaged = false;

const withId = (id: string) => tasks.value.find((task) => task.id === id);
const isOpen = (task: Task) => isRunning(task) || isWaiting(task);

/** Lists a task. What was said in it is read once its conversation is opened. */
function note({ task_id: id, context_id, created_at, query: title, ...item }: TaskSummary): void {
  const state = item.state === "submitted" ? "working" : item.state;
  const at = Date.parse(created_at);
  const known = withId(id);
  if (!known) add({ ...newTask(context_id), id, at, state, title, unread: true });
  else if (known.at !== at) change(known.key, (task) => ({ ...task, at }));
  // The open conversation is followed, which gives newer news than a list.
  if (
    known &&
    isOpen(known) &&
    known.state !== state &&
    !isWatched(known) &&
    !conversation.value.some((task) => task.id === id)
  ) {
    change(known.key, (task) => ({ ...task, state, question: undefined, unread: true }));
  }
}

async function readPage(query: Record<string, string>): Promise<string | undefined> {
  const { items, next } = await request<Paged<TaskSummary>>(`bradk/tasks?${new URLSearchParams(query)}`);
  batch(() => items.forEach(note));
  return next;
}

async function readAll(query: Record<string, string>): Promise<void> {
  for (let next: string | undefined = ""; next !== undefined; ) next = await readPage({ ...query, next, limit: "100" });
}

/** Any A2A agent may list its latest tasks, whole. */
async function readLatest(): Promise<void> {
  for await (const update of callAgent({ action: "list" })) {
    const known = withId(update.taskId);
    if (!known) add(updated({ ...newTask(update.contextId || update.taskId), at: update.inspection?.at ?? 0 }, update));
    else if (!isWatched(known) && isOpen(known)) change(known.key, (task) => updated(task, update));
  }
}

/** Adds the agent's latest tasks and those that wait, or with `next` a page of older ones. */
export async function loadTasks(next?: string): Promise<void> {
  try {
    if (status.value.agent?.hasRoutes) {
      const following = await readPage(next ? { next } : {});
      if (next || !hasPaged) olderTasks.value = following;
      hasPaged ||= next !== undefined;
      if (!next) for (const state of ["input-required", "auth-required"]) await readPage({ state, limit: "100" });
    } else await readLatest();
    listsTasks.value = true;
  } catch {
    listsTasks.value = false;
  }
}

/** Reads what is missing or may have changed in the open conversation: a question can be answered elsewhere, or expire. */
export async function catchUp(): Promise<void> {
  const { value: all } = conversation;
  for (const task of all.filter(isOpen)) void follow(task);
  // One at a time, since a new stream ends older ones.
  for (const { key } of all.filter((task) => !isOpen(task)).toReversed()) {
    const task = conversation.value.find((each) => each.key === key);
    if (task?.unread && !task.problem) await follow(task);
  }
}

/** Shows a task in its conversation. */
export async function open(task: Task): Promise<void> {
  select(task);
  anchor.value = task.key;
  // The lists may have held only a part of the conversation. If this fails too, that part is shown.
  if (task.id && status.value.agent?.hasRoutes) await readAll({ context_id: task.contextId }).catch(() => {});
  await catchUp();
}

/** Shows the task that the URL names. */
export async function openById(id: string): Promise<void> {
  if (!id || id === selected.value?.id) return updateLink();
  try {
    for await (const update of withId(id) ? [] : callAgent({ action: "follow", taskId: id })) {
      const task = { ...newTask(update.contextId || id), at: update.inspection?.at ?? 0 };
      if (!withId(id)) add(updated(task, update));
      break;
    }
  } catch (error) {
    composerOf().value = { ...composerOf().value, problem: problemOf(error) };
  }
  const task = withId(id);
  if (task) await open(task);
}
