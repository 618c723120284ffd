import type { LiveEvent } from "../run/events.js";
import type { Task } from "../run/task.js";
import type { Timeline } from "../run/timeline.js";
import type { Store } from "../store/store.js";

/** What has happened to a task. `changed` has no task when the store no longer has it. */
export type TaskEvent = LiveEvent | { type: "changed"; task?: Task };

/** What a running task has said so far, which is not stored. */
export interface LiveState {
  status?: string;
  answer: string;
  timeline?: Timeline["unsaved"];
}

const LOCAL_ONLY = new Set<TaskEvent["type"]>(["node", "model", "tool", "agent"]);

/** Carries task events to whoever listens, in this process and in those that share the store. They may be lost. */
export class TaskEventBus {
  /** By task id, for the tasks that this process is running. */
  readonly live = new Map<string, LiveState>();
  readonly #listeners = new Map<string, Set<(event: TaskEvent) => void>>();

  constructor(private readonly store: Pick<Store<Task>, "broadcast" | "get">) {
    store.broadcast?.listen((message) => {
      const [taskId, event]: [string, TaskEvent] = JSON.parse(message);
      if (event.type !== "changed") this.#deliver(taskId, event);
      else if (this.#listeners.has(taskId)) this.#read(taskId);
    });
  }

  /** Whether other processes run and change tasks too. */
  get shared(): boolean {
    return this.store.broadcast !== undefined;
  }

  /** Reads the task this often, where an event from another process could be lost. */
  poll(taskId: string, everyMs: number): NodeJS.Timeout | undefined {
    return this.shared ? setInterval(() => this.#read(taskId), everyMs) : undefined;
  }

  /** Returns the function that stops listening. */
  listen(taskId: string, listener: (event: TaskEvent) => void): () => void {
    const listeners = this.#listeners.get(taskId) ?? new Set();
    this.#listeners.set(taskId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(taskId);
    };
  }

  publish(taskId: string, event: TaskEvent): void {
    this.#deliver(taskId, event);
    if (LOCAL_ONLY.has(event.type)) return;
    this.store.broadcast?.publish(JSON.stringify([taskId, event.type === "changed" ? { type: "changed" } : event]));
  }

  #read(taskId: string): void {
    this.store.get(taskId).then(
      (task) => this.#deliver(taskId, { type: "changed", task }),
      () => {}, // the store is down; the next poll or write finds out
    );
  }

  #deliver(taskId: string, event: TaskEvent): void {
    for (const listener of this.#listeners.get(taskId) ?? []) listener(event);
  }
}
