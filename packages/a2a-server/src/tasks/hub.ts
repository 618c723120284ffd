import type { LiveEvent } from "@bradk/core/runtime";
import type { Broadcast } from "@bradk/core/spi";
import type { Task } from "./task.js";

/** News of one task. From another process, `changed` comes without the task. */
export type News = LiveEvent | { type: "changed"; task?: Task };

/** What a running task has said so far, which is not stored. */
export interface LiveState {
  status?: string;
  answer: string;
}

const INNER = new Set<News["type"]>(["node", "model", "tool", "agent"]);

/** Carries news of tasks to whoever listens, in this process and in those that share the store. News may be lost. */
export class Hub {
  /** By task id, for the tasks that this process is running. */
  readonly live = new Map<string, LiveState>();
  readonly #listeners = new Map<string, Set<(news: News) => void>>();

  constructor(private readonly broadcast: Broadcast | undefined) {
    broadcast?.listen((message) => {
      const [taskId, news]: [string, News] = JSON.parse(message);
      this.#deliver(taskId, news);
    });
  }

  /** Whether other processes run and change tasks too. */
  get shared(): boolean {
    return this.broadcast !== undefined;
  }

  /** Returns the function that stops listening. */
  listen(taskId: string, listener: (news: News) => void): () => void {
    const listeners = this.#listeners.get(taskId) ?? new Set();
    this.#listeners.set(taskId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(taskId);
    };
  }

  publish(taskId: string, news: News): void {
    this.#deliver(taskId, news);
    if (INNER.has(news.type)) return;
    this.broadcast?.publish(JSON.stringify([taskId, news.type === "changed" ? { type: "changed" } : news]));
  }

  #deliver(taskId: string, news: News): void {
    for (const listener of this.#listeners.get(taskId) ?? []) listener(news);
  }
}
