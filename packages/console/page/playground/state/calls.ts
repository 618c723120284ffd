// Sending, following and canceling, each of which is a stream of updates to one task.
import type { Part } from "@bradk/core";
import { batch } from "@preact/signals";
import type { PageCall, PageMessage, PageUpdate } from "../../../src/playground-api.js";
import { readAgain } from "../../api/request.js";
import { callAgent, problemOf } from "./api.js";
import {
  add,
  anchor,
  change,
  composerOf,
  conversation,
  select,
  selected,
  tasks,
  taskWithKey,
  updateLink,
} from "./store.js";
import { isRunning, newTask, type Task, updated } from "./task.js";

/** A browser gives one server six connections, and Cancel must always find one free. */
const MAX_STREAMS = 3;

const streams = new Map<string, AbortController>();

export const isWatched = ({ key }: Task) => streams.has(key);

/** Applies an update. The first one names the task and its conversation, which until then have the page's own names. */
function apply(key: string, update: PageUpdate): void {
  const before = taskWithKey(key);
  if (!before) return;
  batch(() => {
    const after = updated(before, update);
    // A list that was read meanwhile may have brought the same task.
    tasks.value = tasks.value.flatMap((task) => (task.key === key ? after : task.id === update.taskId ? [] : task));
    if (!isRunning(after) && after.state !== before.state) readAgain();
    if (before.id) return;
    composerOf(after.contextId).value = composerOf(before.contextId).value;
    updateLink();
    if (before.canceling) void cancel(after);
  });
}

/** Makes a call about a task, in place of any earlier one. `unheard` takes a failure that came before any update. */
async function watch(key: string, call: PageCall, unheard?: (problem: string) => void): Promise<void> {
  const controller = new AbortController();
  streams.get(key)?.abort();
  streams.delete(key);
  streams.set(key, controller);
  // A task with no id could never be found again.
  for (const [older, stream] of [...streams].slice(0, -MAX_STREAMS)) if (taskWithKey(older)?.id) stream.abort();
  let heard = false;
  try {
    for await (const update of callAgent(call, controller.signal)) {
      heard = true;
      apply(key, update);
    }
  } catch (error) {
    if (controller.signal.aborted) return;
    if (unheard && !heard) unheard(problemOf(error));
    else change(key, (task) => ({ ...task, problem: problemOf(error) }));
  } finally {
    if (streams.get(key) === controller) streams.delete(key);
  }
}

/** Catches up with a task that may have gone on unseen, and stays with it while it works. */
export async function follow(task: Task): Promise<void> {
  if (task.id && !isWatched(task)) await watch(task.key, { action: "follow", taskId: task.id });
}

/** Takes a message that the agent did not confirm out of the conversation, and gives its text back to the person. */
function takeBack(sent: Task, waiting: Task | undefined, text: string, why: string): void {
  const wasShown = selected.value?.key === sent.key;
  if (waiting) change(sent.key, () => waiting);
  else tasks.value = tasks.value.filter(({ key }) => key !== sent.key);
  const last = tasks.value.findLast(({ contextId }) => contextId === sent.contextId);
  if (wasShown) select(last);
  const composer = composerOf(last?.contextId);
  const typed = new Set([text, composerOf(sent.contextId).value.text, composer.value.text]);
  const problem = `The agent did not confirm this ${waiting ? "reply" : "message"}. ${why}`;
  composer.value = { text: [...typed].filter(Boolean).join("\n"), problem };
}

/** Starts a task in the open conversation, or answers `waiting`'s question. Returns the task's key. */
export function send(content: PageMessage, waiting?: Task): string {
  const before = waiting ?? newTask(selected.value?.contextId ?? crypto.randomUUID());
  const { text = "", resume, data = resume === undefined ? undefined : { resume } } = content;
  const parts: Part[] = text ? [{ kind: "text", text }] : [];
  if (data !== undefined) parts.push({ kind: "data", data });
  const messages = [...before.messages, { id: crypto.randomUUID(), role: "user" as const, parts }];
  const task: Task = { ...before, messages, state: "working", question: undefined };
  if (waiting) change(task.key, () => task);
  else add(task);
  select(task);
  anchor.value = undefined;
  const composer = composerOf(task.contextId);
  composer.value = { text: composer.value.text };
  // The agent names a new conversation, since some refuse a name that is not their own.
  const contextId = conversation.value.some(({ id }) => id) ? task.contextId : undefined;
  const call = { action: "send", contextId, taskId: task.id, questionId: before.question?.id, ...content } as const;
  void watch(task.key, call, (why) => batch(() => takeBack(task, waiting, text, why)));
  return task.key;
}

/** A task that the agent has not named yet is canceled as soon as it has. */
export async function cancel({ key, id, contextId }: Task): Promise<void> {
  if (!id) return change(key, (task) => ({ ...task, canceling: true }));
  try {
    for await (const update of callAgent({ action: "cancel", taskId: id })) apply(key, update);
  } catch (error) {
    const composer = composerOf(contextId);
    composer.value = { ...composer.value, problem: `The task could not be canceled. ${problemOf(error)}` };
  }
  change(key, (task) => ({ ...task, canceling: false }));
}
