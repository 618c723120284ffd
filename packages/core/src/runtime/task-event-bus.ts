import type { LiveEvent } from "../run/events.js";
import type { Broadcast } from "../store/store.js";
import type { Task } from "./task.js";

/** What has happened to a task. From another process, `changed` comes without the task. */
export type TaskEvent = LiveEvent | { type: "changed"; task?: Task };

/** What a running task has said so far, which is not stored. */
export interface LiveState {
  status?: string;
  answer: string;
}

const LOCAL_ONLY = new Set<TaskEvent["type"]>(["node", "model", "tool", "agent"]);

/** Carries task events to whoever listens, in this process and in those that share the store. They may be lost. */
export class TaskEventBus {
  /** By task id, for the tasks that this process is running. */
  readonly live = new Map<string, LiveState>();
  readonly #listeners = new Map<string, Set<(event: TaskEvent) => void>>();

  constructor(private readonly broadcast: Broadcast | undefined) {
    broadcast?.listen((message) => {
      const [taskId, event]: [string, TaskEvent] = JSON.parse(message);
      this.#deliver(taskId, event);
    });
  }

  /** Whether other processes run and change tasks too. */
  get shared(): boolean {
    return this.broadcast !== undefined;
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
    this.broadcast?.publish(JSON.stringify([taskId, event.type === "changed" ? { type: "changed" } : event]));
  }

  #deliver(taskId: string, event: TaskEvent): void {
    for (const listener of this.#listeners.get(taskId) ?? []) listener(event);
  }
}
