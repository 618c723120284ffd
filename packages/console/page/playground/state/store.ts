import { computed, signal } from "@preact/signals";
import { drafts } from "../../drafts.js";
import { linkTo, replaceLink, route } from "../../route.js";
import { isRunning, isWaiting, type Task } from "./task.js";

/** Oldest first. */
export const tasks = signal<Task[]>([]);
/** Which pane a narrow window shows. */
export const pane = signal<"tasks" | "chat" | "inspect">("chat");
/** The task that the chat keeps in view, until the person scrolls or sends. */
export const anchor = signal<string | undefined>(undefined);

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

const draftOf = drafts<{ text: string; problem?: string }>();

/** What is typed in a conversation's message box, and why its last message came back. With no id, a new one's. */
export const composerOf = (contextId = "") => draftOf(contextId, { text: "" });

const byTime = (a: Task, b: Task) => a.at - b.at;

export const taskWithKey = (key: string) => tasks.value.find((task) => task.key === key);

export function change(key: string, how: (task: Task) => Task): void {
  tasks.value = tasks.value.map((task) => (task.key === key ? how(task) : task)).sort(byTime);
}

export function add(task: Task): void {
  tasks.value = [...tasks.value, task].sort(byTime);
}

/** Puts the selected task in the URL, if the chat is showing. */
export function updateLink(): void {
  const { view } = route.value;
  if (view === "" || view === "chat") replaceLink(linkTo("chat", selected.value?.id));
}

/** Shows a task and its conversation, or with none a new conversation. */
export function select(task: Task | undefined): void {
  selectedKey.value = task?.key;
  updateLink();
}
