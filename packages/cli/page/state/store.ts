import type { Part } from "@bradk/core";
import { computed, signal } from "@preact/signals";
import type { AgentStatus, PageCall } from "../../src/dev/page-api.js";
import { callAgent, fetchStatus } from "./api.js";
import { isRunning, isWaiting, newTask, type Task, updated, withoutReply } from "./task.js";

const STATUS_EVERY_MS = 1000;
/** A browser gives one server six connections, and Cancel must always find one free. */
const MAX_STREAMS = 3;

export const status = signal<AgentStatus>({ state: "starting", revision: 0 });
/** Oldest first. */
export const tasks = signal<Task[]>([]);
/** False for an agent that cannot list its tasks. */
export const listsTasks = signal(true);
/** Which pane a narrow window shows. */
export const pane = signal<"tasks" | "chat" | "inspect">("chat");

const selectedKey = signal<string | undefined>(undefined);
/** The task that the inspector shows. */
export const selected = computed(() => tasks.value.find(({ key }) => key === selectedKey.value));
/** The tasks of the selected one's conversation. */
export const conversation = computed(() =>
  tasks.value.filter(({ contextId }) => contextId === selected.value?.contextId),
);
/** The task that the composer answers or cancels. */
export const openTask = computed(() =>
  conversation.value.findLast((task) => !task.problem && (isRunning(task) || isWaiting(task))),
);

const streams = new Map<string, AbortController>();

function change(key: string, how: (task: Task) => Task): void {
  tasks.value = tasks.value.map((task) => (task.key === key ? how(task) : task));
}

const problemOf = (error: unknown) =>
  error instanceof Error && !(error instanceof TypeError) ? error.message : "The playground's server did not answer.";

/**
 * Makes a call about a task, in place of any earlier one, and applies what comes back. For a reply, `asking` is the task
 * as it was before.
 */
async function watch(key: string, call: PageCall, asking?: Task): Promise<void> {
  const controller = new AbortController();
  streams.get(key)?.abort();
  streams.delete(key);
  streams.set(key, controller);
  for (const older of [...streams.values()].slice(0, -MAX_STREAMS)) older.abort();
  change(key, (task) => ({ ...task, problem: undefined }));
  let heard = false;
  try {
    for await (const update of callAgent(call, controller.signal)) {
      heard = true;
      // A list that was read meanwhile may have brought the same task.
      tasks.value = tasks.value.filter((task) => task.key === key || task.id !== update.taskId);
      change(key, (task) => updated(task, update));
    }
  } catch (error) {
    if (controller.signal.aborted) return;
    const problem = problemOf(error);
    change(key, (task) => (asking && !heard ? withoutReply(task, asking, problem) : { ...task, problem }));
  } finally {
    if (streams.get(key) === controller) streams.delete(key);
  }
}

/** Catches up with a task that may have gone on unseen. */
export function follow({ key, id }: Task): void {
  if (streams.has(key)) change(key, (task) => ({ ...task, problem: undefined }));
  else if (id) void watch(key, { action: "follow", taskId: id });
}

const unfinished = () => conversation.value.filter((task) => isRunning(task) || isWaiting(task));

/** Shows a task and its conversation, or with none a new conversation. */
export function select(task: Task | undefined): void {
  const before = selected.value?.contextId;
  selectedKey.value = task?.key;
  if (task?.contextId !== before) unfinished().forEach(follow);
}

/** Starts a task in the open conversation, or answers `waiting`'s question. */
export function send(content: { text: string } | { resume: unknown }, waiting?: Task): void {
  const task = waiting ?? newTask(selected.value?.contextId ?? crypto.randomUUID());
  const part: Part = "text" in content ? { kind: "text", ...content } : { kind: "data", data: content };
  const messages = [...task.messages, { id: crypto.randomUUID(), role: "user" as const, parts: [part] }];
  if (!waiting) tasks.value = [...tasks.value, task];
  const answered = "resume" in content ? { questionId: task.question?.id, value: content.resume } : task.answered;
  change(task.key, () => ({ ...task, messages, answered, state: "working", question: undefined }));
  selectedKey.value = task.key;
  const { id: taskId, question } = task;
  // The agent names a new conversation, since some refuse a name that is not their own.
  const contextId = conversation.value.some(({ id }) => id) ? task.contextId : undefined;
  void watch(task.key, { action: "send", contextId, taskId, questionId: question?.id, ...content }, waiting);
}

export async function cancel({ key, id }: Task): Promise<void> {
  if (!id) {
    streams.get(key)?.abort();
    return change(key, (task) => ({ ...task, problem: "Stopped waiting. The agent had not named a task to cancel." }));
  }
  try {
    for await (const update of callAgent({ action: "cancel", taskId: id }))
      change(key, (task) => updated(task, update));
  } catch (error) {
    change(key, (task) => ({ ...task, problem: `It could not be canceled. ${problemOf(error)}` }));
  }
}

/** Adds the agent's latest tasks to those that this page started. */
export async function loadTasks(): Promise<void> {
  try {
    for await (const update of callAgent({ action: "list" })) {
      const known = tasks.value.find(({ id }) => id === update.taskId);
      if (!known) {
        const task = updated({ ...newTask(update.contextId || update.taskId), at: update.inspection?.at ?? 0 }, update);
        tasks.value = [...tasks.value, task].sort((a, b) => a.at - b.at);
      } else if (!streams.has(known.key) && (isRunning(known) || isWaiting(known)) && known.state !== update.state) {
        change(known.key, (task) => updated({ ...task, problem: undefined }, update));
      }
    }
    listsTasks.value = true;
  } catch {
    listsTasks.value = false;
  }
}

/** Keeps `status` fresh, and catches up each time the agent comes back. */
export async function watchAgent(): Promise<void> {
  const before = status.value;
  const now = await fetchStatus().catch(
    (): AgentStatus => ({ ...before, state: "down", problem: "bradk dev is not running. Start it again." }),
  );
  if (JSON.stringify(now) !== JSON.stringify(before)) status.value = now;
  if (now.state === "ready" && now.revision !== before.revision) {
    document.title = `${now.agent?.name} · bradk playground`;
    unfinished().forEach(follow);
    void loadTasks();
  }
  setTimeout(watchAgent, now.state === "starting" ? STATUS_EVERY_MS / 4 : STATUS_EVERY_MS);
}
